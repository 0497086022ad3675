"""Comparing whole folders."""

import os
import stat


def snapshot(root, folder_times=True):
    """Each path's mode, time and content. Not its ctime or inode, which nothing can put back."""
    found = {}

    def visit(path, name):
        status = os.lstat(path)
        mode, time, content = status.st_mode, status.st_mtime_ns, None
        if stat.S_ISLNK(mode):
            content = os.readlink(path)
        elif stat.S_ISREG(mode):
            with open(path, "rb") as file:
                content = file.read()
        elif stat.S_ISFIFO(mode):
            time = None
        elif stat.S_ISDIR(mode):
            time = time if folder_times else None
            for child in os.listdir(path):
                visit(f"{path}/{child}", f"{name}/{child}")
        found[name] = (oct(mode), time, content)

    visit(str(root), ".")
    return found
