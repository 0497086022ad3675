"""Nothing that exists only on Linux is needed to import the session, the command line or the panel."""

import re
import subprocess
import sys

from tests.support.world import REPOSITORY

LINUX_PACKAGES = (
    "sandbox_core.linux",
    "sandbox_core.backends.bubblewrap",
    "sandbox_core.backends.landlock",
    "sandbox_core.backends.docker.view",
)
# What Python lacks on macOS, as patterns of names in each module.
LINUX_NAMES = {
    "os": r"O_(PATH|TMPFILE|NOATIME|DIRECT)|eventfd\w*|memfd_create|pidfd_open|pipe2|splice"
    r"|(get|set|list|remove)xattr|copy_file_range|getrandom|fdatasync|[gs]etres[ug]id|P_PIDFD"
    r"|waitid|SPLICE_\w+|posix_f(allocate|advise)|unshare|setns|sched_[gs]etaffinity",
    "select": r"epoll|EPOLL\w+|POLLRDHUP",
    "signal": r"pidfd_send_signal|SIG(PWR|RTMIN|RTMAX|STKFLT|POLL)|sigwaitinfo|sigtimedwait",
    "socket": r"SO_(PEERCRED|PASSCRED|DOMAIN|PROTOCOL)|SOCK_(CLOEXEC|NONBLOCK)|MSG_(CMSG_CLOEXEC|MORE)"
    r"|AF_NETLINK|TCP_(CORK|QUICKACK|KEEPIDLE|USER_TIMEOUT)",
    "fcntl": r"F_[GS]ETPIPE_SZ|F_(ADD|GET)_SEALS",
    "resource": r"prlimit",
}

AS_ON_MACOS = f"""
import importlib, pkgutil, re, sys
# These choose their own ways by the platform, and would miss their macOS parts here.
import asyncio, ctypes, shutil, ssl, subprocess, sysconfig, urllib.request, uuid, zoneinfo
import filelock, httpx, psutil, pydantic, textual.app, watchfiles

for module, pattern in {LINUX_NAMES!r}.items():
    for holder in filter(None, (importlib.import_module(module), sys.modules.get("_" + module))):
        for name in filter(re.compile(pattern).fullmatch, dir(holder)):
            delattr(holder, name)
sys.platform = "darwin"

def import_all(name):
    if not name.startswith({LINUX_PACKAGES!r}) and not name.endswith("__main__"):
        for child in pkgutil.iter_modules(getattr(importlib.import_module(name), "__path__", [])):
            import_all(name + "." + child.name)

import_all("sandbox_core")
import_all("sandgate_app")
print(*sys.modules)
"""


def test_everything_else_imports_as_on_macos():
    done = subprocess.run([sys.executable, "-I", "-c", AS_ON_MACOS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    loaded = done.stdout.split()
    assert {
        "sandbox_core.session.server.listener",
        "sandbox_core.backends.seatbelt.backend",
        "sandgate_app.cli.commands.run",
    } <= {*loaded}
    # A backend's declaration loads everywhere, and its package with it.
    for_linux = {name.removesuffix(".declaration") for name in loaded if name.startswith(LINUX_PACKAGES)}
    assert for_linux == {"sandbox_core.backends.bubblewrap", "sandbox_core.backends.landlock"}


def test_a_file_that_uses_a_linux_call_checks_for_it():
    uses = re.compile("|".join(rf"\b_?{module}\.({pattern})\b" for module, pattern in LINUX_NAMES.items()))
    unguarded = []
    for path in (*REPOSITORY.glob("sandbox_core/**/*.py"), *REPOSITORY.glob("app/**/*.py")):
        name, text = ".".join(path.relative_to(REPOSITORY).parts), path.read_text()
        if not name.startswith(LINUX_PACKAGES) and not re.search(r"sys\.platform|hasattr\(", text):
            unguarded += (f"{name}: {found[0]}" for found in uses.finditer(text))
    assert unguarded == []
