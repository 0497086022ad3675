"""Compiles a policy to a Seatbelt profile. This is pure.

A rule for one operation, such as `file-write-create`, outranks any rule for its family, such as
`file-write*`, whatever their order. Among rules for the same operation, the last match wins.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ...errors import BackendError
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.network import allowed_loopback_ports, shares_host_network
from ...policy.patterns import PathRule, parents
from ...policy.types import Action, Ground, NetworkMode, Request
from .filters import (
    EVERYTHING,
    FOLDER,
    NOTHING,
    Filter,
    Parameters,
    any_of,
    both,
    but,
    covered_by,
    either,
    exactly,
    under,
)
from .path_sets import PathSets

# Half of macOS's limit for a program's arguments and environment.
MAX_BYTES = 512 * 1024

_SYSCTLS = """
    kern.argmax kern.bootargs kern.boottime kern.hostname kern.maxfiles kern.maxfilesperproc kern.maxproc
    kern.ngroups kern.osproductversion kern.osrelease kern.ostype kern.osvariant_status kern.osversion
    kern.secure_kernel kern.tcsm_available kern.tcsm_enable kern.usrstack64 kern.version kern.willshutdown
    security.mac.lockdown_mode_state sysctl.proc_cputype sysctl.proc_native sysctl.proc_translated vm.loadavg
    kern.grade_cputype kern.hv_vmm_present kern.iossupportversion kern.sysv.semmns
"""
_SYSCTL_PREFIXES = "hw. machdep. kern.proc.pid. kern.proc.pgrp. net.routetable."
_SERVICES = """
    com.apple.system.opendirectoryd.libinfo com.apple.system.opendirectoryd.membership
    com.apple.system.notification_center com.apple.system.logger com.apple.logd com.apple.bsd.dirhelper
    com.apple.PowerManagement.control com.apple.FSEvents com.apple.SystemConfiguration.configd
"""
_TLS_SERVICES = "com.apple.trustd.agent com.apple.SecurityServer"
_RESOLVER_SERVICES = (
    "com.apple.SystemConfiguration.DNSConfiguration com.apple.dnssd.service com.apple.networkd"
)
# All of the user's programs share these names, so only Python's, OpenMP's and PyTorch's are open.
_SHARED_MEMORY = "/psm_ /__KMP_REGISTERED_LIB_ /torch_"
# Applications keep tokens in their own domains. Without cfprefsd, the file rules apply to these too.
_PREFERENCES = "kCFPreferencesAnyApplication com.apple.dt.Xcode"
_DEVICES = "/dev/null /dev/zero /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/dtracehelper"


def _each(kind: str, table: str) -> str:
    return " ".join(f'({kind} "{name}")' for name in table.split())


_BASE = (
    # `default` leaves these open.
    "(deny process-info* file-map-executable file-link file-clone nvram*)",
    # F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a read-only descriptor.
    "(deny system-fcntl (fcntl-command 80 110))",
    "(allow process-fork)",
    "(allow signal (target same-sandbox))",
    "(allow process-info* (target same-sandbox))",
    "(allow ipc-posix-sem)",
    "(allow pseudo-tty)",
    "(allow system-socket (socket-domain AF_UNIX))",
    '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
    f"(allow sysctl-read {_each('sysctl-name', _SYSCTLS)} {_each('sysctl-name-prefix', _SYSCTL_PREFIXES)})",
    # Java's launcher passes its question to kern.grade_cputype as a new value.
    f"(allow sysctl-write {_each('sysctl-name', 'kern.tcsm_enable kern.grade_cputype')})",
    f"(allow ipc-posix-shm* {_each('ipc-posix-name-prefix', _SHARED_MEMORY)})",
    '(allow ipc-posix-shm-read-data (ipc-posix-name "apple.shm.notification_center"))',
    f"(allow user-preference-read {_each('preference-domain', _PREFERENCES)})",
    f"(allow mach-lookup {_each('global-name', _SERVICES)})",
    # The loader opens the root folder, and no program starts without that.
    '(allow file-read-data (literal "/"))',
    f'(allow file-read-data file-write-data file-ioctl {_each("literal", _DEVICES)} (subpath "/dev/fd"))',
    # The terminals that the command opens for itself, and not the user's.
    "(allow file-read* file-write* file-ioctl "
    '(require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))',
)


@dataclass(frozen=True)
class Launch:
    """What differs between two commands under one policy."""

    # Letters and digits, which the system's log adds to each denial.
    tag: str = "sandgate"
    proxy_port: int = 0
    terminal: str | None = None
    # What ignore files match now, and the folders that lead to that or to a glob's matches.
    hidden: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()
    # Folders that are as free to use as the private temp folder.
    scratch: tuple[str, ...] = ()


@dataclass(frozen=True)
class Profile:
    text: str
    parameters: dict[str, str]

    def arguments(self) -> list[str]:
        """For `sandbox-exec`."""
        definitions = (word for name, value in self.parameters.items() for word in ("-D", f"{name}={value}"))
        return ["-p", self.text, *definitions]


def compile_profile(policy: Policy, launch: Launch) -> Profile:
    if policy.locked:
        raise BackendError(policy.locked)
    parameters = Parameters()
    sets = PathSets(policy, launch.hidden, launch.scratch)
    logged = f'(with message "{launch.tag}")'
    lines = ["(version 1)", f"(deny default {logged})", *_BASE, *_network(policy, launch.proxy_port)]
    for head, paths in (*_file_rules(policy, sets, launch, logged), *_socket_rules(policy, sets)):
        if paths != NOTHING:
            lines.append(f"({head})" if paths == EVERYTHING else f"({head} {parameters.written(paths)})")
    profile = Profile("\n".join(lines) + "\n", parameters.values)
    if sum(len(word.encode(errors="replace")) + 9 for word in profile.arguments()) > MAX_BYTES:
        raise too_many_rules(policy, launch)
    return profile


def too_many_rules(policy: Policy, launch: Launch) -> BackendError:
    files = policy.files
    lists = {"allowRead": files.allow_read, "allowWrite": files.allow_write}
    lists |= {"denyRead": files.deny_read, "denyWrite": files.deny_write}
    counts = {f"{name} has {len(rules):,} entries": len(rules) for name, rules in lists.items()}
    matched = len(launch.hidden) + len(launch.pinned)
    counts[f"deny globs and ignore files lead to {matched:,} paths"] = matched
    return BackendError(
        f"The rules do not fit in a Seatbelt profile: {max(counts, key=counts.__getitem__)}. "
        "Replace many with a folder or a glob."
    )


def uses_tls_services(policy: Policy) -> bool:
    return policy.network.mode is not NetworkMode.OFF or bool(policy.network.allowed)


def _file_rules(policy: Policy, sets: PathSets, launch: Launch, logged: str) -> Iterator[tuple[str, Filter]]:
    readable, writable = sets.readable(), sets.writable()
    looking = "file-read-metadata file-test-existence"
    yield "allow file-read* file-map-executable process-exec", readable
    yield f"allow {looking}", EVERYTHING
    yield f"deny {looking} {logged}", either(but(sets.denied, sets.on_the_way()), sets.sealed)
    yield f"deny file-read-data {looking} (with errno ENOENT)", but(sets.absent(), readable)
    # A folder's clone would hold what is denied in it, and a hard link is a way to write.
    yield "allow file-clone", but(readable, FOLDER)
    yield "allow file-write* file-link network-bind network-inbound", writable
    yield "allow file-write-create", both(FOLDER, any_of(map(exactly, _makeable_folders(policy))))
    yield f"deny file-write-create file-write-unlink {logged}", sets.immovable(launch.pinned)
    if launch.terminal:
        yield "allow file-read-data file-write-data file-ioctl", exactly(launch.terminal)


def _makeable_folders(policy: Policy) -> Iterator[str]:
    """Folders that lead to something writable, and hold no restriction: one could be moved in whole."""
    leading = (parent for rule in policy.files.allow_write for parent in parents(rule.anchor))
    for folder in dict.fromkeys((f"{policy.home}/.cache", *leading)):
        made = decide(policy, Request(Action.WRITE, folder, folder=True, new_folder=True))
        moved_in = decide(policy, Request(Action.WRITE, folder, folder=True, subtree=True))
        if made.allowed and moved_in.ground is Ground.DEFAULT:
            yield folder


def _network(policy: Policy, proxy_port: int) -> Iterator[str]:
    if uses_tls_services(policy):
        yield f"(allow mach-lookup {_each('global-name', _TLS_SERVICES)})"
    if shares_host_network(policy):
        yield f"(allow mach-lookup {_each('global-name', _RESOLVER_SERVICES)})"
        yield "(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))"
        yield '(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))'
        yield '(allow network-outbound (control-name "com.apple.netsrc"))'
        yield '(allow network-bind network-inbound (local ip "*:*"))'
        return
    for port in sorted({proxy_port, *allowed_loopback_ports(policy)} - {0}):
        yield f'(allow network-outbound (remote tcp "localhost:{port:d}"))'
    if policy.network.allow_local_binding:
        yield '(allow network-bind network-inbound (local ip "localhost:*"))'


def _socket_rules(policy: Policy, sets: PathSets) -> Iterator[tuple[str, Filter]]:
    entries = policy.network.unix_sockets
    named = (PathRule.parse(e.text, e.source, base=policy.project, home=policy.home) for e in entries)
    allowed = under("/") if policy.network.all_unix_sockets else any_of(map(covered_by, named))
    yield "allow network-outbound", but(either(sets.scratch, allowed), sets.sealed)
