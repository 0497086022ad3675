"""Finding bubblewrap, telling it what to build, and explaining why it would not.

Only options that every packaged version has are used. The helpers do the rest themselves.
"""

import os
import platform
import shutil
import stat
import subprocess
from collections.abc import Iterator
from typing import Any

from ...errors import BackendError
from ...linux.guard import filters
from ...locations import Locations
from ...policy.patterns import parents, within
from . import apparmor
from .helper import channel, mounts
from .helper.namespaces import HOLDER
from .plan import Mount, MountAccess, Plan

START_SECONDS = 60

_USUAL_FOLDERS = ("/usr/bin", "/usr/local/bin", "/bin", "/run/current-system/sw/bin")
# A bind of all of / would fail whenever any mount vanished meanwhile, or was an unreachable automount.
_SHELL_FOLDERS = ("/bin", "/usr", "/lib", "/lib64", "/etc/alternatives", "/nix/store", "/gnu/store")
_SHELL_BINDS = [word for folder in _SHELL_FOLDERS for word in ("--ro-bind-try", folder, folder)]
_SHARED_MEMORY = "/dev/shm"
_INSTALL = {
    "debian": "sudo apt install bubblewrap",
    "ubuntu": "sudo apt install bubblewrap",
    "fedora": "sudo dnf install bubblewrap",
    "rhel": "sudo dnf install bubblewrap",
    "arch": "sudo pacman -S bubblewrap",
    "suse": "sudo zypper install bubblewrap",
    "alpine": "sudo apk add bubblewrap",
    "nixos": "nix profile install nixpkgs#bubblewrap",
    "gentoo": "sudo emerge sys-apps/bubblewrap",
}
_NAMESPACE_FIX = (
    "This machine does not let you make user namespaces. See that `sysctl user.max_user_namespaces` is "
    "above 0, and that `kernel.unprivileged_userns_clone` is 1 if it exists. In a container, run it "
    "without the default seccomp and AppArmor profiles."
)
_MASKED_PROC_FIX = (
    "A container hides parts of /proc, so no sandbox can have its own. "
    "Start the container with `--security-opt systempaths=unconfined`."
)
_OLD_KERNEL_FIX = "The bubblewrap backend needs Linux 5.12 or later."
_OTHER_FIX = "Run `sandgate doctor` to see what this machine lacks."
_FIX_BY_KIND = {
    channel.NAMESPACE_FAILED: _NAMESPACE_FIX,
    channel.PROC_FAILED: _MASKED_PROC_FIX,
    channel.KERNEL_TOO_OLD: _OLD_KERNEL_FIX,
}
# bubblewrap itself gives only words. The first match counts.
_FIX_BY_SYMPTOM = {
    "namespace": _NAMESPACE_FIX,
    "not implemented": _OLD_KERNEL_FIX,
    "execvp /bin/sh": "Commands need /bin/sh and its libraries. Remove the denyRead entry that covers them.",
}


class Unavailable(BackendError):
    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"{problem} {fix}")
        self.problem, self.fix = problem, fix


class Restricted(Unavailable):
    """AppArmor is in the way."""


def install_fix() -> str:
    if apparmor.restricts() and shutil.which("apt", path=os.defpath):
        return apparmor.fix()
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    names = f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()
    command = next((_INSTALL[name] for name in names if name in _INSTALL), None)
    return f"Install it with `{command}`." if command else "Install your distribution's bubblewrap package."


def find(locations: Locations, command: str) -> str:
    """An absolute path. A bare name is never looked for where a sandboxed command could have put one."""
    if "/" in command:
        found = shutil.which(os.path.expanduser(command))
        if not found or not os.path.isabs(found):
            fix = f"Set its absolute path, or remove the setting. {install_fix()}"
            raise Unavailable(f"bubblewrap (bwrap) was not found at {command}.", fix)
        return found
    folders = locations.environ.get("PATH", os.pathsep.join(_USUAL_FOLDERS)).split(os.pathsep)
    writable = [locations.temp_root] + [locations.project] * (locations.project != "/")
    for folder in filter(os.path.isabs, folders):
        found = shutil.which(command, path=folder)
        spellings = (os.path.realpath(folder), os.path.realpath(found)) if found else ()
        if found and not any(within(spelling, place) for spelling in spellings for place in writable):
            return os.path.realpath(found)
    raise Unavailable(f"bubblewrap ({command}) is not installed, or is not on PATH.", install_fix())


def failure(complaint: str, kind: bytes = channel.FAILED) -> Unavailable:
    """`kind` is that of the helper's message."""
    complaint = " ".join(complaint.split()).removeprefix("bwrap: ").rstrip(".") or "it gave no reason"
    problem = f"bubblewrap (bwrap) could not build the sandbox: {complaint}."
    if kind == channel.BUBBLEWRAP_FAILED:
        if apparmor.is_to_blame(complaint):
            return Restricted(problem, apparmor.fix())
        fix = next((fix for symptom, fix in _FIX_BY_SYMPTOM.items() if symptom in complaint), _OTHER_FIX)
    else:
        fix = _FIX_BY_KIND.get(kind, _OTHER_FIX)
    return Unavailable(problem, fix)


def first_that_works(bubblewrap: str, *, named: bool) -> tuple[str, int, int]:
    """This bubblewrap or the copy that AppArmor allows, with the namespaces that it made.

    Someone who has `named` one wants no other.
    """
    try:
        return bubblewrap, *make_namespaces(bubblewrap)
    except Restricted as error:
        if named and bubblewrap != apparmor.PRIVATE_COPY:
            raise Restricted(error.problem, f"Remove the bubblewrapCommand setting. {error.fix}") from None
        if not apparmor.has_private_copy():
            raise
    return apparmor.PRIVATE_COPY, *make_namespaces(apparmor.PRIVATE_COPY)


def make_namespaces(bubblewrap: str) -> tuple[int, int]:
    """A user namespace and a network namespace with its loopback up, as descriptors.

    Ubuntu lets only bubblewrap make these, and nothing that it starts make more. Anyone may join
    their own, though, so the helpers join from outside and run bubblewrap from there.
    """
    argv = [bubblewrap, "--unshare-user", "--unshare-net", *_SHELL_BINDS, *HOLDER]
    pipe = subprocess.PIPE
    try:
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", env={}) as holder:
            assert holder.stdout and holder.stderr
            said = holder.stdout.readline().strip()
            if not said.isdigit():
                raise failure(holder.stderr.read(4096).decode(errors="replace"), channel.BUBBLEWRAP_FAILED)
            user, network = (os.open(f"/proc/{int(said)}/ns/{kind}", os.O_RDONLY) for kind in ("user", "net"))
            return user, network
    except OSError as error:
        raise failure(f"{error.filename}: {error.strerror}") from None


def group_job(bubblewrap: str) -> dict[str, Any]:
    """What the helpers need to make the namespaces of an access group."""
    words = ["--unshare-user", "--unshare-ipc", *_SHELL_BINDS, "--tmpfs", _SHARED_MEMORY]
    return {"bubblewrap": bubblewrap, "arguments": _packed(words)}


def _packed(words: list[str]) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def job_for(plan: Plan, bubblewrap: str, mirror: str) -> dict[str, Any]:
    """What the helpers need to build a plan's sandbox. This is pure."""
    early = [mount for mount in plan.mounts if _is_early(mount)]
    plain = mounts.NO_SETUID | mounts.NO_DEVICES
    # A folder of the host's in /dev/shm needs a mount point there, which a command could move away.
    shares_memory = not any(within(mount.path, _SHARED_MEMORY) for mount in plan.mounts)
    trap_filter = filters.trap_filter(visits=plan.features.gated, read_only_mounts=True)
    return {
        "mirror": mirror,
        "gated": plan.features.gated,
        "placeholders": [] if plan.features.gated else _placeholders(plan),
        "links": [link for link in plan.links if link[0].count("/") > 1],
        "bubblewrap": bubblewrap,
        "arguments": _packed(_arguments(plan, early, mirror)),
        # Root needs no capability to change the kernel's settings through /proc.
        "keepers_binds": [("/", "/proc", plain | (mounts.READ_ONLY if os.getuid() == 0 else 0), True)],
        "groups_binds": [(_SHARED_MEMORY, _SHARED_MEMORY, plain, True)] if shares_memory else [],
        "expected": [(mount.path, mount.found.device, mount.found.inode) for mount in early if mount.native],
        "bound": [os.fsencode(mount.path) for mount in plan.mounts if mount.native and mount.folder],
        "binds": list(_late_binds(plan, mirror)),
        "trap_filter": trap_filter if plan.features.guarded else b"",
        "deny_filter": filters.deny_filter(unix_sockets=plan.unix_sockets, keeper=True),
    }


def _late_binds(plan: Plan, mirror: str) -> Iterator[mounts.Bind]:
    for mount in plan.mounts:
        if not _is_early(mount):
            yield bind_for(mount, mirror)
        if stand_in := plan.stand_ins.get(mount.path):
            yield (stand_in, mount.path, mounts.NO_SETUID | mounts.NO_DEVICES, True)
    for copy in plan.copies:
        yield (copy.source, copy.path, mounts.NO_SETUID | mounts.NO_DEVICES | mounts.READ_ONLY, False)


def bind_for(mount: Mount, mirror: str) -> mounts.Bind:
    attributes = (
        mounts.NO_SETUID | mounts.NO_DEVICES | (mounts.READ_ONLY if mount.access is MountAccess.READ else 0)
    )
    return (mount.path if mount.native else mirror + mount.path, mount.path, attributes, mount.restricts)


def _is_early(mount: Mount) -> bool:
    """bubblewrap makes the mount points on its own tmpfs, and needs a store such as Nix's for /bin/sh."""
    return mount.over is None or (
        mount.path.endswith("/store") and mount.path.count("/") == 2 and mount.native
    )


def _arguments(plan: Plan, early: list[Mount], mirror: str) -> list[str]:
    words = ["--unshare-user", "--cap-drop", "ALL", "--dir", "/proc", "--dev", "/dev"]
    words += ["--tmpfs", "/dev/shm", "--dev-bind", "/dev/null", "/dev/console"]
    for mount in early:
        if not mount.native:
            words += ["--bind", mirror + mount.path, mount.path]
        elif within(mount.path, "/dev") and not within(mount.path, "/dev/shm"):
            words += ["--dev-bind", mount.path, mount.path]
        else:
            words += ["--bind" if mount.access is MountAccess.WRITE else "--ro-bind", mount.path, mount.path]
    for path, target in plan.links:
        if path.count("/") == 1:
            words += ["--symlink", target, path]
    for own in ("/dev", "/"):
        words += ["--remount-ro", own]
    return [*words, "--chdir", "/"]


def _placeholders(plan: Plan) -> list[tuple[str, int]]:
    """A blank folder can be passed through but not listed, and a blank file cannot be opened."""
    passable = stat.S_IFDIR | 0o755
    paths = [mount.path for mount in plan.mounts] + [path for path, _ in plan.links]
    modes = {parent: passable for path in paths for parent in parents(path)[:-1]}
    for mount in plan.mounts:
        hides = mount.over is not None and not mount.native
        modes[mount.path] = (stat.S_IFDIR | 0o111 if hides else passable) if mount.folder else stat.S_IFREG
    return sorted(modes.items())
