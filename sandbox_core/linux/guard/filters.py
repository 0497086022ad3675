"""The seccomp filters. A guarded command runs under both a `trap_filter()` and a `deny_filter()`.

The trap filter goes on first, since the deny filter forbids new listeners.
A sandbox that can have no listener runs under the deny filter alone.
"""

import errno
import fcntl
import os
import signal
import socket
from functools import cache

from .. import syscalls
from . import tracing
from .bpf import ALLOW, TRAP, Argument, Rule, assemble, fail, has_any, when_set

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
SOCKET_TYPE_MASK = 0xF
NETLINK_SOCK_DIAG = 4

# fmt: off
ALWAYS_TRAPPED = (
    "creat", "truncate", "mkdir", "mkdirat", "mknod", "mknodat", "unlink", "unlinkat", "rmdir",
    "rename", "renameat", "renameat2", "link", "linkat", "symlink", "symlinkat",
    "chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "lchown", "fchown", "fchownat",
    "utime", "utimes", "futimesat", "utimensat",
    "setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr",
    "bind", "connect", "listen",
)
# A filter cannot read these calls' arguments, and programs fall back to older calls without them.
_ABSENT = ("openat2", "clone3", "io_uring_setup", "io_uring_enter", "io_uring_register")
_FORBIDDEN = (
    "mount", "umount2", "pivot_root", "chroot", "setns", "open_tree", "move_mount", "fsopen", "fsconfig",
    "fsmount", "fspick", "mount_setattr", "open_by_handle_at", "bpf", "userfaultfd", "syslog",
    "add_key", "request_key", "keyctl",
)
AIMED_CALLS = (
    "prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr",
)
_SYSTEM_V = (
    "shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl",
    "msgget", "msgsnd", "msgrcv", "msgctl",
)
# fmt: on
# The commands of `fcntl` whose locks last until the last copy of a descriptor is closed.
LOCK_COMMANDS = (fcntl.F_OFD_SETLK, fcntl.F_OFD_SETLKW, fcntl.F_SETLEASE)
SIGNAL_CALLS = ("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")

_TERMINAL_IOCTLS = {"TIOCSTI": 0x5412, "TIOCLINUX": 0x541C, "TIOCCONS": 0x541D, "TIOCSETD": 0x5423}
# These change a file, or make a name, through a descriptor that was opened only for reading.
# They are matched by type and number, whatever size of argument they declare.
_FILE_IOCTLS = {
    "FS_IOC_SETFLAGS": 0x6602,
    "EXT4_IOC_SETVERSION": 0x6604,
    "FS_IOC_SETVERSION": 0x7602,
    "FAT_IOCTL_SET_ATTRIBUTES": 0x7211,
    "FS_IOC_SET_ENCRYPTION_POLICY": 0x6613,
    "FS_IOC_ENABLE_VERITY": 0x6685,
    "FS_IOC_FSSETXATTR": 0x5820,
    "BTRFS_IOC_SNAP_CREATE": 0x9401,
    "BTRFS_IOC_SUBVOL_CREATE": 0x940E,
    "BTRFS_IOC_SNAP_DESTROY": 0x940F,
    "BTRFS_IOC_SNAP_CREATE_V2": 0x9417,
    "BTRFS_IOC_SUBVOL_CREATE_V2": 0x9418,
    "BTRFS_IOC_SUBVOL_SETFLAGS": 0x941A,
    "BTRFS_IOC_SNAP_DESTROY_V2": 0x943F,
    "BCH_IOCTL_SUBVOLUME_CREATE": 0xBC10,
    "BCH_IOCTL_SUBVOLUME_DESTROY": 0xBC11,
}
_FIOSETOWN, _SIOCSPGRP = 0x8901, 0x8902
_IPV6_ROUTING_OPTIONS = (5, 6, 57)  # IPV6_2292RTHDR, IPV6_2292PKTOPTIONS and IPV6_RTHDR
_F_SETOWN, _F_SETOWN_EX = 8, 15
_CLONE_PARENT = 0x8000


@cache
def trap_filter(
    *,
    shared_processes: bool = False,
    scoped_signals: bool = True,
    borrows: bool = True,
    visits: bool = False,
    read_only_mounts: bool = False,
) -> bytes:
    """What the guard answers. Install it with `syscalls.install_listener()`.

    `shared_processes` is for a sandbox with no PID namespace, and `scoped_signals` says whether
    Landlock then confines its signals. `borrows` is false where `pidfd_getfd` is blocked.
    `visits` is for a sandbox whose mounts follow its grants, and `read_only_mounts` for one whose
    mounts close all but the writable folders.
    """
    rules: dict[str, list[Rule]] = {name: [(TRAP,)] for name in ALWAYS_TRAPPED}
    for name, flags in (("open", 1), ("openat", 2)):
        rules[name] = [(ALLOW, has_any(flags, os.O_PATH)), (TRAP, has_any(flags, WRITING_FLAGS))]
    if read_only_mounts:
        # Setting an open file's times is half of the calls of unpacking. security.md says what this gives up.
        rules["utimensat"] = when_set(TRAP, 1)
    rules["rt_sigaction"] = when_set(TRAP, 1, Argument(0, signal.SIGCHLD))
    rules["flock"] = [(TRAP, has_any(1, fcntl.LOCK_SH | fcntl.LOCK_EX))]
    rules["fcntl"] = [(TRAP, Argument(1, command)) for command in LOCK_COMMANDS]
    if tracing.AVAILABLE:
        rules["setitimer"] = [(TRAP, Argument(0, signal.ITIMER_REAL))]
        rules["timer_settime"] = [(TRAP,)]
    sharing = syscalls.CLONE_FILES | syscalls.CLONE_THREAD
    rules["clone"] = [(TRAP, Argument(0, syscalls.CLONE_FILES, mask=sharing))]
    if borrows:
        rules |= {"sendto": when_set(TRAP, 4), "sendmsg": [(TRAP,)], "sendmmsg": [(TRAP,)]}
    else:
        # The guard makes each socket and keeps a copy. It cannot see datagrams, so there are none.
        rules["socket"] = [*_refuse_datagrams(), (TRAP,)]
        rules["socketpair"] = _refuse_datagrams()
    if visits:
        rules["chdir"] = rules["inotify_add_watch"] = [(TRAP,)]
    if shared_processes:
        for name, more in _process_rules(scoped_signals).items():
            rules[name] = [*rules.get(name, ()), *more]
    return assemble(rules)


@cache
def deny_filter(*, unix_sockets: bool = True, keeper: bool = False) -> bytes:
    """What no command may do.

    Without a guard, nothing can tell the host's unix sockets from the command's own: pass
    `unix_sockets=False` to close them all. Connected pairs still work. `keeper` is for a PID namespace
    whose process 1 must be able to find and end the command's processes.
    """
    refused = fail(errno.EPERM)
    rules: dict[str, list[Rule]] = {name: [(refused,)] for name in _FORBIDDEN}
    rules |= {name: [(fail(errno.ENOSYS),)] for name in _ABSENT}
    rules["clone"] = rules["unshare"] = [(refused, has_any(0, syscalls.CLONE_NEWUSER))]
    if keeper:
        # A sibling of the first process would have its parent outside the namespace.
        rules["clone"] = [(refused, has_any(0, syscalls.CLONE_NEWUSER | _CLONE_PARENT))]
        rules["prlimit64"] = when_set(refused, 2, Argument(0, 1))
    # Once the guard is gone, a newer listener could wave the trapped calls through.
    rules["seccomp"] = [(fail(errno.EBUSY), has_any(1, syscalls.SECCOMP_FILTER_FLAG_NEW_LISTENER))]
    rules["ioctl"] = [
        *((refused, Argument(1, code)) for code in _TERMINAL_IOCTLS.values()),
        *((fail(errno.ENOTTY), Argument(1, code, mask=0xFFFF)) for code in _FILE_IOCTLS.values()),
    ]
    # TCP Fast Open connects without calling connect().
    for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        rules[name] = [(fail(errno.EOPNOTSUPP), has_any(flags, socket.MSG_FASTOPEN))]
    # A routing header sends packets by way of an address that connect() never saw.
    rules["setsockopt"] = [
        (refused, Argument(1, socket.IPPROTO_IPV6), Argument(2, option)) for option in _IPV6_ROUTING_OPTIONS
    ]
    unix = Argument(0, socket.AF_UNIX)
    rules["socket"] = [(ALLOW if unix_sockets else fail(errno.EACCES), unix), *_network_socket_rules()]
    rules["socketpair"] = [
        (fail(errno.EOPNOTSUPP), Argument(0, socket.AF_UNIX, equal=False)),
        *([] if unix_sockets else _refuse_datagrams()),
    ]
    return assemble(rules)


def _of_type(kind: int) -> Argument:
    return Argument(1, kind, mask=SOCKET_TYPE_MASK)


def _network_socket_rules() -> list[Rule]:
    """TCP, UDP and lists of interfaces and sockets. Others, such as vsock, ignore network namespaces."""
    rules: list[Rule] = [
        (ALLOW, Argument(0, socket.AF_NETLINK), Argument(2, protocol))
        for protocol in (socket.NETLINK_ROUTE, NETLINK_SOCK_DIAG)
    ]
    for family in (Argument(0, socket.AF_INET), Argument(0, socket.AF_INET6)):
        for kind, protocol in (
            (socket.SOCK_STREAM, socket.IPPROTO_TCP),
            (socket.SOCK_DGRAM, socket.IPPROTO_UDP),
        ):
            rules += [(ALLOW, family, _of_type(kind), Argument(2, number)) for number in (0, protocol)]
        rules.append((fail(errno.EPROTONOSUPPORT), family))
    return [*rules, (fail(errno.EAFNOSUPPORT),)]


def _refuse_datagrams() -> list[Rule]:
    """Even one of a connected pair can send to any address. A raw unix socket is a datagram socket."""
    not_netlink = Argument(0, socket.AF_NETLINK, equal=False)
    return [
        (fail(errno.EACCES), not_netlink, _of_type(kind)) for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW)
    ]


def _process_rules(scoped_signals: bool) -> dict[str, list[Rule]]:
    rules: dict[str, list[Rule]] = {name: [(TRAP, Argument(0, 0, equal=False))] for name in AIMED_CALLS}
    rules["kill"] = rules["setpriority"] = rules["ioprio_set"] = rules["pidfd_send_signal"] = [(TRAP,)]
    rules |= {name: [(TRAP,)] for name in _SYSTEM_V}
    # Outside a user namespace, the guard could not read the arguments of an undumpable process.
    rules["prctl"] = [(fail(0), Argument(0, syscalls.PR_SET_DUMPABLE), Argument(1, 0))]
    if not scoped_signals:
        rules |= {name: [(TRAP,)] for name in SIGNAL_CALLS}
        rules["pidfd_send_signal"] = [(fail(errno.ENOSYS),)]
        rules["fcntl"] = [(TRAP, Argument(1, _F_SETOWN)), (fail(errno.EPERM), Argument(1, _F_SETOWN_EX))]
        rules["ioctl"] = [(fail(errno.EPERM), Argument(1, code)) for code in (_FIOSETOWN, _SIOCSPGRP)]
    return rules
