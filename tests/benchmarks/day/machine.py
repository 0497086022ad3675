"""A machine for one day: namespaces with an empty home and /tmp, and a network with only our own hosts.

The hosts have public addresses, names in /etc/hosts and a certificate that the system trusts, so Sandgate
treats them as remote. Their addresses are on the namespace's loopback, and it has no route out.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import registry
from tests.support.servers import make_certificate
from tests.support.world import REPOSITORY

TOOLCHAINS = Path(os.environ.get("SANDGATE_TOOLCHAINS") or REPOSITORY / ".tools/toolchains").resolve()
GIT_HOST = "git.example.com"
# A retired anycast range: it belongs to no host, but unlike those for examples it does not count as private.
REGISTRY_ADDRESS, GIT_ADDRESS = "192.88.99.10", "192.88.99.11"
CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
JAVA_CERTIFICATES = Path("/etc/ssl/certs/java/cacerts")
_UID_UNDER_ROOT = 61234


def _run(*argv):
    subprocess.run(list(map(str, argv)), check=True, cwd=REPOSITORY)


def run_on_new_machine(module, *args):
    """Start `python -m MODULE ROOT ARGS…` there, as an ordinary user whose home is ROOT/home."""
    namespaces = ["--mount", "--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.getuid():
        namespaces += ["--user", "--map-current-user", "--keep-caps"]
    # As process 1, the shell reaps the day's daemons. Those that are left end with it.
    init = ["sh", "-c", '"$@"; exit', "sh"]
    scratch = tempfile.mkdtemp(prefix="sandgate-day-")
    # So that the scratch folder goes under `timeout` too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        argv = ["unshare", *namespaces, *init, sys.executable, "-m", __name__, scratch, module, *args]
        with subprocess.Popen(argv, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True) as machine:
            try:
                yield from machine.stdout
                machine.wait()
            finally:
                machine.kill()
        if machine.returncode:
            sys.exit("The day could not be replayed.")
    finally:
        _run("chmod", "-R", "u+rwX", scratch)
        shutil.rmtree(scratch)


def _needed_in(folder):
    """The checkout, the tools and Python, as far as they lie in that folder."""
    needed = {REPOSITORY, TOOLCHAINS, Path(sys.base_prefix).resolve()}
    return sorted(path for path in needed if path.is_relative_to(folder))


def _is_spare(folder):
    return os.path.isdir(folder) and not _needed_in(folder)


def _empty(folder, scratch):
    empty = Path(tempfile.mkdtemp(dir=scratch))
    empty.chmod(0o1777)
    for path in _needed_in(folder):
        kept = empty / path.relative_to(folder)
        kept.mkdir(parents=True, exist_ok=True)
        _run("mount", "--bind", path, kept)
    _run("mount", "--rbind", empty, folder)


def _replace(path, copy, text=None):
    if text is not None:
        copy.write_text(text)
    _run("mount", "--bind", copy, path)


def _set_up_network(scratch, keys):
    _run("ip", "link", "set", "lo", "up")
    for address in (REGISTRY_ADDRESS, GIT_ADDRESS):
        _run("ip", "address", "add", address, "dev", "lo")
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("443")
    hosts = {**dict.fromkeys(registry.HOSTS.values(), REGISTRY_ADDRESS), GIT_HOST: GIT_ADDRESS}
    names = {**hosts, "localhost": "127.0.0.1", os.uname().nodename: "127.0.0.1"}
    _replace("/etc/hosts", scratch / "hosts", "".join(f"{names[name]} {name}\n" for name in names))

    certificate, _ = make_certificate(keys, [f"DNS:{name}" for name in hosts])
    _replace(CERTIFICATES, scratch / "certificates", certificate.read_text())
    store = ["-keystore", scratch / "cacerts", "-storetype", "JKS", "-storepass", "changeit"]
    trust = ["keytool", "-importcert", "-noprompt", "-file", certificate, *store]
    subprocess.run(trust, check=True, capture_output=True)
    _replace(JAVA_CERTIFICATES, scratch / "cacerts")


def _set_up(scratch, uid, gid):
    root = scratch / "homes/day"
    (root / "keys").mkdir(parents=True)
    _set_up_network(scratch, root / "keys")
    _run("chown", "-R", f"{uid}:{gid}", root)

    # Not in /tmp, where a home would be a special case.
    homes = next(filter(_is_spare, ("/home", "/mnt", "/media")))
    _replace(homes, root.parent)
    # Java and ssh look here for the home folder, and not at HOME.
    user = f"day:x:{uid}:{gid}::{homes}/day/home:/bin/bash\n"
    _replace("/etc/passwd", scratch / "passwd", user + Path("/etc/passwd").read_text())
    # The last of them hides the scratch folder.
    for folder in sorted(("/tmp", "/var/tmp", "/dev/shm"), key=scratch.is_relative_to):
        _empty(folder, scratch)
    return f"{homes}/day"


def _main(scratch, module, *args):
    if os.getppid() != 1:
        sys.exit("This replaces system files, so only `run_on_new_machine` may start it.")
    os.umask(0o022)
    if os.getuid():
        root = _set_up(Path(scratch), os.getuid(), os.getgid())
        as_user = ["setpriv", "--inh-caps", "-all", "--ambient-caps", "-all"]
    else:
        root = _set_up(Path(scratch), _UID_UNDER_ROOT, _UID_UNDER_ROOT)
        os.environ.update(SANDGATE_TEST_UID=str(_UID_UNDER_ROOT), SANDGATE_TEST_ALSO_NEEDS=str(TOOLCHAINS))
        as_user = [str(REPOSITORY / "scripts/as-user.sh")]
    os.environ.pop("TMPDIR", None)
    os.execvp(as_user[0], [*as_user, sys.executable, "-m", module, root, *args])


if __name__ == "__main__":
    _main(*sys.argv[1:])
