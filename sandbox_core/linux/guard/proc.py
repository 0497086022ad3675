"""Facts from /proc. A process may end at any moment, so most of these then give nothing."""

import contextlib
import os
from collections.abc import Iterable

# The process has gone, or it is undumpable or another user's.
UNREADABLE = (FileNotFoundError, ProcessLookupError, PermissionError)


def all_processes(proc: str = "/proc") -> list[int]:
    return [int(name) for name in os.listdir(proc) if name.isdigit()]


def process_fields(pid: int, proc: str = "/proc") -> list[bytes]:
    """The fields of /proc/PID/stat after the name: state, parent, group, session, terminal and so on."""
    with open(f"{proc}/{pid}/stat", "rb", buffering=0) as file:
        return file.read(2048).rpartition(b")")[2].split()


def ancestors(pid: int) -> list[int]:
    """Nearest first."""
    found: list[int] = []
    with contextlib.suppress(*UNREADABLE):
        while (pid := int(process_fields(pid)[1])) > 0 and pid not in found:
            found.append(pid)
    return found


def descendants(pid: int) -> dict[int, int]:
    """Each process below this one, with its group."""
    children: dict[int, list[tuple[int, int]]] = {}
    for other in all_processes():
        # Whoever ends them asks again, and must not be stopped by any error.
        with contextlib.suppress(OSError, ValueError):
            parent, group = map(int, process_fields(other)[1:3])
            children.setdefault(parent, []).append((other, group))
    found, pending = {}, [pid]
    while pending:
        for child, group in children.pop(pending.pop(), ()):
            found[child] = group
            pending.append(child)
    return found


def root_mount_in(table: Iterable[bytes]) -> int:
    """The id of the root's mount, given the lines of a mount table. It is usually in the first."""
    for line in table:
        number, _, _, _, point, _ = line.split(b" ", 5)
        if point == b"/":
            return int(number)
    raise FileNotFoundError


def root_mount(pid: int, proc: str = "/proc") -> int | None:
    """This tells which sandbox a process is in. Unlike a namespace's link, no process can hide it."""
    try:
        with open(f"{proc}/{pid}/mountinfo", "rb", buffering=128) as table:
            return root_mount_in(table)
    except OSError:  # A dying process gives EINVAL.
        return None


def processes_with_root(root: int, proc: str = "/proc") -> list[int]:
    """One sandbox's processes."""
    return [pid for pid in all_processes(proc) if root_mount(pid, proc) == root]


def open_files(pid: int, proc: str = "/proc") -> dict[str, str]:
    """What each of a process's links in `proc` points to."""
    found, folder = {}, f"{proc}/{pid}/fd"
    with contextlib.suppress(*UNREADABLE):
        for name in os.listdir(folder):
            with contextlib.suppress(OSError):  # It was closed, or its path is too long to tell.
                found[f"{folder}/{name}"] = os.readlink(f"{folder}/{name}")
    return found


def descriptor_info(pid: int, descriptor: int) -> dict[bytes, bytes]:
    """Its `pos`, `flags`, `mnt_id` and `ino`, all as of one moment."""
    with open(f"/proc/{pid}/fdinfo/{descriptor}", "rb", buffering=0) as file:
        lines = file.read(256).splitlines()[:4]
    return {key: value.strip() for key, _, value in (line.partition(b":") for line in lines)}


def process_behind(pid: int, descriptor: int) -> int | None:
    """The living process that one of `pid`'s descriptors stands for: a pidfd, or a folder in /proc."""
    with contextlib.suppress(*UNREADABLE, NotADirectoryError):
        link = f"/proc/{pid}/fd/{descriptor}"
        if os.readlink(link).removeprefix("/proc/").isdigit():
            source, label = f"{link}/status", b"\nTgid:\t"
        else:
            source, label = f"/proc/{pid}/fdinfo/{descriptor}", b"\nPid:\t"
        with open(source, "rb", buffering=0) as file:
            number = file.read(1024).partition(label)[2].partition(b"\n")[0]
        if number.isdigit() and number != b"0":
            return int(number)
    return None
