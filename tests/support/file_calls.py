"""Corners of the file calls, each of which holds with no sandbox. This script uses only Python's library.

    python file_calls.py FOLDER [CASE...]

Each case runs in a new folder inside FOLDER. It prints a JSON object: each case, with "ok" or its error.
"""

import ctypes
import errno
import fcntl
import json
import os
import resource
import select
import signal
import socket
import sqlite3
import stat
import sys
import termios
import traceback
from pathlib import Path

CASES = {}
LONG = "n" * 250


def case(function):
    CASES[function.__name__] = function
    return function


def error_of(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return None


def status_of_child(action):
    if not (child := os.fork()):
        try:
            action()
        except BaseException:  # noqa: BLE001
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def descend(levels, name=LONG):
    for _ in range(levels):
        os.mkdir(name)
        os.chdir(name)


@case
def a_socket_keeps_the_name_that_it_was_given():
    os.mkdir("real")
    os.symlink("real", "link")
    for name in ("a", "./b", "real/c", "link/d", "real/../e"):
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(name)
            assert server.getsockname() == name
            assert stat.S_ISSOCK(os.stat(name).st_mode)


@case
def a_socket_in_a_deep_folder_is_reached_by_its_own_name():
    descend(1)
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind("s")
        server.listen()
        client.connect(server.getsockname())


@case
def work_goes_on_below_the_longest_path():
    descend(20)
    Path("a").write_text("text")
    os.symlink("a", "link")
    os.chmod("link", 0o600)
    os.rename("a", "../b")
    above = os.open("..", os.O_RDONLY)
    os.fchmod(above, 0o700)
    assert Path("../b").read_text() == "text"
    os.unlink("b", dir_fd=above)


@case
def a_relative_path_may_be_as_long_as_any():
    path = os.path.join(*[LONG] * 16, "n" * 79)
    assert len(path) == 4095
    os.makedirs(path)
    assert os.path.isdir(path)
    assert error_of(os.mkdir, path + "n") == "ENAMETOOLONG"


@case
def a_folder_moves_with_closed_ones_inside():
    os.makedirs("old/closed/inner")
    os.chmod("old/closed/inner", 0o300)
    os.chmod("old/closed", 0)
    os.rename("old", "new")
    assert stat.S_IMODE(os.stat("new/closed").st_mode) == 0
    os.chmod("new/closed", 0o700)
    assert stat.S_IMODE(os.stat("new/closed/inner").st_mode) == 0o300


@case
def an_open_file_can_be_changed_once_its_first_name_is_gone():
    Path("first").touch()
    with open("first") as file:
        os.link("first", "second")
        os.unlink("first")
        os.fchmod(file.fileno(), 0o640)
        os.utime(file.fileno(), (1, 2))
    assert (stat.S_IMODE(os.stat("second").st_mode), os.stat("second").st_mtime) == (0o640, 2)


@case
def a_session_leader_takes_the_terminal_that_it_opens():
    master, terminal = os.openpty()
    name = os.ttyname(terminal)

    def lead():
        os.setsid()
        os.open(name, os.O_RDWR | os.O_NOCTTY)
        assert error_of(os.open, "/dev/tty", os.O_RDWR) == "ENXIO"
        signal.pthread_sigmask(signal.SIG_SETMASK, {signal.SIGUSR1})
        assert os.tcgetpgrp(os.open(name, os.O_RDWR)) == os.getpid()
        assert signal.pthread_sigmask(signal.SIG_BLOCK, ()) == {signal.SIGUSR1}
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.write(master, termios.tcgetattr(os.open("/dev/tty", os.O_RDWR))[6][termios.VINTR])
        select.select([], [], [], 20)

    assert status_of_child(lead) == -signal.SIGINT


@case
def truncating_keeps_to_the_size_limit():
    Path("big").write_bytes(bytes(300))

    def grow():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        os.truncate("big", 200)
        assert error_of(os.truncate, "big", 201) == "EFBIG"
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.truncate("big", 201)

    assert status_of_child(grow) == -signal.SIGXFSZ
    assert os.path.getsize("big") == 200


@case
def cp_can_read_its_settings():
    assert error_of(Path("/etc/xattr.conf").read_bytes) in (None, "ENOENT")


@case
def errors_come_in_the_kernels_order():
    os.makedirs("a/b")
    assert error_of(os.mknod, "a", stat.S_IFCHR, os.makedev(1, 3)) == "EEXIST"
    assert error_of(os.mknod, "missing/a", stat.S_IFCHR, os.makedev(1, 3)) == "ENOENT"
    assert error_of(os.mknod, "c", stat.S_IFLNK) == "EINVAL"
    assert error_of(os.rmdir, "a/b/..") == "ENOTEMPTY"
    assert error_of(os.rmdir, "a/b/.") == "EINVAL"
    assert error_of(os.rename, "a/b/.", "c") == "EBUSY"


@case
def a_file_has_one_identity():
    with open("f", "w") as writer, open("f") as reader:
        assert os.path.sameopenfile(writer.fileno(), reader.fileno())


@case
def a_lock_holds_between_a_writer_and_a_reader():
    with open("f", "w") as writer, open("f") as reader:
        fcntl.flock(writer, fcntl.LOCK_EX)
        assert error_of(fcntl.flock, reader, fcntl.LOCK_SH | fcntl.LOCK_NB) == "EAGAIN"


@case
def the_kernel_copies_between_files():
    Path("from").write_text("text")
    with open("from") as source, open("to", "w") as target:
        assert os.copy_file_range(source.fileno(), target.fileno(), 4) == 4


@case
def a_new_database_takes_a_second_write():
    database = sqlite3.connect("new.db", isolation_level=None)
    database.execute("create table numbers (n)")
    database.execute("insert into numbers values (7)")
    assert database.execute("select n from numbers").fetchall() == [(7,)]


@case
def a_watch_sees_a_new_file():
    libc, created = ctypes.CDLL(None), 0x100
    events = libc.inotify_init()
    assert libc.inotify_add_watch(events, b".", created) > 0
    Path("seen").touch()
    assert select.select([events], [], [], 5)[0]
    assert b"seen" in os.read(events, 256)


@case
def a_closed_folder_cannot_be_opened():
    os.mkdir("closed", 0)
    assert error_of(os.open, "closed", os.O_RDONLY) == "EACCES"


def main(folder, *names):
    os.chdir(folder)
    top, results = os.getcwd(), {}
    for number, name in enumerate(names or CASES):
        os.chdir(top)
        os.mkdir(str(number))
        os.chdir(str(number))
        try:
            CASES[name]()
            results[name] = "ok"
        except Exception:  # noqa: BLE001
            results[name] = traceback.format_exc()[-600:]
    print(json.dumps(results))


def failures(output):
    """For a test: the cases that failed, from what the script printed."""
    results = json.loads(output)
    assert results.keys() == CASES.keys()
    return {name: result for name, result in results.items() if result != "ok"}


if __name__ == "__main__":
    main(*sys.argv[1:])
