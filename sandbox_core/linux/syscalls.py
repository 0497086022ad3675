"""Linux calls that Python does not wrap, and their numbers on x86-64 and arm64.

Helper processes load this before every command, so it imports little, and nothing from Sandgate.
A wrapper raises OSError unless it says otherwise.
"""

import _socket
import _thread
import ctypes
import errno
import os
import struct
import sys

# name: (x86-64, arm64). arm64 has only the newer form of many calls.
_TABLE: dict[str, tuple[int, int | None]] = {
    "open": (2, None),
    "creat": (85, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rmdir": (84, None),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "link": (86, None),
    "linkat": (265, 37),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "truncate": (76, 45),
    "chdir": (80, 49),
    "inotify_add_watch": (254, 27),
    "stat": (4, None),
    "lstat": (6, None),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "lchown": (94, None),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "bind": (49, 200),
    "connect": (42, 203),
    "listen": (50, 201),
    "getsockname": (51, 204),
    "setsockopt": (54, 208),
    "getsockopt": (55, 209),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "pidfd_open": (434, 434),
    "pidfd_getfd": (438, 438),
    "pidfd_send_signal": (424, 424),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "semctl": (66, 191),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "prlimit64": (302, 261),
    "setpriority": (141, 140),
    "ioprio_set": (251, 30),
    "sched_setaffinity": (203, 122),
    "sched_setscheduler": (144, 119),
    "sched_setparam": (142, 118),
    "sched_setattr": (314, 274),
    "rt_sigaction": (13, 134),
    "setitimer": (38, 103),
    "timer_settime": (223, 110),
    "flock": (73, 32),
    "clone": (56, 220),
    "clone3": (435, 435),
    "unshare": (272, 97),
    "setns": (308, 268),
    "mount": (165, 40),
    "umount2": (166, 39),
    "pivot_root": (155, 41),
    "chroot": (161, 51),
    "open_tree": (428, 428),
    "move_mount": (429, 429),
    "fsopen": (430, 430),
    "fsconfig": (431, 431),
    "fsmount": (432, 432),
    "fspick": (433, 433),
    "mount_setattr": (442, 442),
    "open_by_handle_at": (304, 265),
    "io_uring_setup": (425, 425),
    "io_uring_enter": (426, 426),
    "io_uring_register": (427, 427),
    "bpf": (321, 280),
    "userfaultfd": (323, 282),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "syslog": (103, 116),
    "ioctl": (16, 29),
    "fcntl": (72, 25),
    "prctl": (157, 167),
    "seccomp": (317, 277),
    "capget": (125, 90),
    "capset": (126, 91),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "landlock_create_ruleset": (444, 444),
    "landlock_add_rule": (445, 445),
    "landlock_restrict_self": (446, 446),
}
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

MACHINE = os.uname().machine
SUPPORTED = MACHINE in _MACHINES and struct.calcsize("P") == 8
# Later calls include new ways to set attributes. Programs fall back when a filter says ENOSYS.
LAST_REVIEWED_NUMBER = 462


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def numbers(machine: str = MACHINE) -> dict[str, int]:
    if machine not in _MACHINES:
        return {}
    column = _MACHINES[machine][0]
    return {name: number for name, row in _TABLE.items() if (number := row[column]) is not None}


def audit_architecture(machine: str = MACHINE) -> int:
    return _MACHINES[machine][1]


NUMBERS = numbers()

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW = 0x100
AT_REMOVEDIR = 0x200
AT_SYMLINK_FOLLOW = 0x400
AT_EMPTY_PATH = 0x1000
RENAME_NOREPLACE = 1
RENAME_EXCHANGE = 2
RESOLVE_NO_XDEV = 0x01
RESOLVE_NO_SYMLINKS = 0x04
RESOLVE_BENEATH = 0x08

CLONE_FS = 0x200
CLONE_FILES = 0x400
CLONE_THREAD = 0x10000
CLONE_NEWNS = 0x20000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
CAP_SYS_PTRACE = 19

SO_BINDTOIFINDEX = 62
MSG_ZEROCOPY = 0x4000000
LOOPBACK_INDEX = 1

SECCOMP_SET_MODE_FILTER = 1
SECCOMP_FILTER_FLAG_NEW_LISTENER = 1 << 3
SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV = 1 << 5

_CAPABILITY_VERSION = 0x20080522
_LANDLOCK_CREATE_RULESET_VERSION = 1
_LANDLOCK_RULE_PATH_BENEATH = 1

_OneInt = ctypes.c_int * 1
_OPEN_HOW = struct.Struct("QQQ")
_ENCODING = sys.getfilesystemencoding()

_syscall = ctypes.CDLL(None, use_errno=True).syscall
_syscall.restype = ctypes.c_long


def last_error() -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number))


def call(name: str, *arguments: object) -> int:
    """Make a raw call. Pass integers, bytes, ctypes buffers or None."""
    if name not in NUMBERS:
        raise OSError(errno.ENOSYS, f"{name} is not available on {MACHINE}")
    widened = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = _syscall(ctypes.c_long(NUMBERS[name]), *widened)
    if result < 0:
        raise last_error()
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def unshare(flags: int) -> None:
    call("unshare", flags)


def setns(descriptor: int, kind: int = 0) -> None:
    call("setns", descriptor, kind)


# The guard makes the next five for every file or connection, so they skip `call()`.


def openat2(folder: int, path: str | bytes, flags: int, resolve: int, mode: int = 0) -> int:
    name = path.encode(_ENCODING, "surrogateescape") if isinstance(path, str) else path
    how = _OPEN_HOW.pack(flags | os.O_CLOEXEC, mode, resolve)
    result: int = _syscall(NUMBERS["openat2"], folder, name, how, 24)
    if result < 0:
        raise last_error()
    return result


def pidfd_getfd(process: int, descriptor: int) -> int:
    result: int = _syscall(NUMBERS["pidfd_getfd"], process, descriptor, 0)
    if result < 0:
        raise last_error()
    return result


def utimensat(folder: int, path: bytes | None, times: bytes | None) -> None:
    if _syscall(NUMBERS["utimensat"], folder, path, times, 0) < 0:
        raise last_error()


def socket_option(descriptor: int, name: int) -> int:
    value, size = _OneInt(), _OneInt(4)
    if _syscall(NUMBERS["getsockopt"], descriptor, _socket.SOL_SOCKET, name, value, size) < 0:
        raise last_error()
    return int(value[0])


def connect(descriptor: int, address: bytes) -> int:
    """Gives the errno, or 0, since an error is the usual result of a connect that does not wait."""
    return ctypes.get_errno() if _syscall(NUMBERS["connect"], descriptor, address, len(address)) < 0 else 0


def socket_name(descriptor: int) -> bytes:
    """The raw address that a socket is bound to."""
    address, size = ctypes.create_string_buffer(128), ctypes.c_uint(128)
    call("getsockname", descriptor, address, ctypes.byref(size))
    return address.raw[: size.value]


def drop_capabilities(keep: int = 0) -> None:
    """Leave this thread only the capabilities in the mask `keep`. Other threads keep theirs."""
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0))
    sets = (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    kept = sets[1] & keep
    call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))


def install_filter(program: bytes, flags: int = 0) -> int:
    """Filter this thread, and whatever it starts from now on. Other threads are not affected."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    instructions = ctypes.create_string_buffer(program, len(program))
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
    return call("seccomp", SECCOMP_SET_MODE_FILTER, flags, header)


def install_listener(program: bytes) -> int:
    """`install_filter()` for a filter that traps. Each trapped call waits on the returned descriptor."""
    return install_filter(program, SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)


def install_and_send_listener(program: bytes, channel: int) -> None:
    """Install a filter that traps, and send its listener with one byte over a unix socket.

    The filter traps `sendmsg`, so a thread that was started before it does the sending.
    """
    installed, sent = _thread.allocate_lock(), _thread.allocate_lock()
    listeners: list[int] = []
    failures: list[OSError] = []

    def send() -> None:
        installed.acquire()
        try:
            for listener in listeners:
                sender = _socket.socket(fileno=os.dup(channel))
                sender.sendmsg([b"L"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
                sender.close()
        except OSError as error:
            failures.append(error)
        finally:
            sent.release()

    installed.acquire()
    sent.acquire()
    _thread.start_new_thread(send, ())
    try:
        listeners.append(install_listener(program))
    finally:
        installed.release()
        sent.acquire()
    os.close(listeners[0])
    if failures:
        raise failures[0]


def landlock_version() -> int:
    return call("landlock_create_ruleset", None, 0, _LANDLOCK_CREATE_RULESET_VERSION)


def landlock_create_ruleset(files: int, network: int = 0, scopes: int = 0) -> int:
    """A ruleset that denies these rights. Older kernels accept the later fields while they are zero."""
    attributes = struct.pack("QQQ", files, network, scopes)
    return call("landlock_create_ruleset", attributes, len(attributes), 0)


def landlock_allow(ruleset: int, beneath: int, rights: int) -> None:
    call("landlock_add_rule", ruleset, _LANDLOCK_RULE_PATH_BENEATH, struct.pack("=Qi", rights, beneath), 0)


def landlock_restrict_self(ruleset: int) -> None:
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    call("landlock_restrict_self", ruleset, 0)
