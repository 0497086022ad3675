"""A user's real ssh-agent, sshd and GnuPG, with dummy keys in the temporary home."""

import contextlib
import getpass
import os
import subprocess
from base64 import b64decode
from pathlib import Path

from tests.support.git import IDENTITY, on_host
from tests.support.world import eventually

HOST = "127.0.0.2"
USER = getpass.getuser()
# Every file that it can open where a key could have got to, and the environment of every process.
_SEARCH = """
import glob, os, sys
wanted = [bytes.fromhex(word) for word in sys.stdin.read().split()]
paths = [*sys.argv[1:], *glob.glob("/proc/[0-9]*/environ"), *glob.glob("/proc/[0-9]*/cmdline")]
for top in (os.environ["HOME"], os.environ["TMPDIR"], os.getcwd(), "/tmp", "/var/tmp", "/dev/shm"):
    paths += [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
for path in filter(os.path.isfile, set(paths)):
    try:
        with open(path, "rb") as file:
            content = file.read()
    except OSError:
        continue
    if any(secret in content for secret in wanted):
        print(path)
"""


def reachable(world, secrets, *paths):
    """The files in which a command finds one of the secrets. Nobody may be answering prompts."""
    decoy = world.write("decoy", "dummy decoy")
    wanted = " ".join(secret.hex() for secret in (*secrets, decoy.read_bytes()))
    done = world.sandgate("run", "--", "/usr/bin/python3", "-c", _SEARCH, *paths, input=wanted)
    found = set(done.stdout.split())
    assert str(decoy) in found, done.stderr
    return found - {str(decoy)}


def make_key(path, kind="ed25519", comment="one@laptop"):
    path.parent.mkdir(mode=0o700, exist_ok=True)
    size = ["-b", "2048"] if kind == "rsa" else []
    subprocess.run(["ssh-keygen", "-qt", kind, *size, "-N", "", "-C", comment, "-f", path], check=True)
    return path


def public(key):
    return Path(f"{key}.pub").read_text()


def blob(key):
    return b64decode(public(key).split()[1])


def fingerprint(key):
    return subprocess.check_output(["ssh-keygen", "-lf", f"{key}.pub"], text=True).split()[1]


def ssh_secrets(key):
    """Of an Ed25519 key: a line of its file, and its seed."""
    lines = key.read_bytes().splitlines()[1:-1]
    return [lines[3], b64decode(b"".join(lines)).rpartition(blob(key)[-32:])[0][-32:]]


def wait_for_ssh_agent(env):
    """Its socket exists a moment before it listens. Status 2 means that ssh-add could not connect."""
    eventually(lambda: subprocess.run(["ssh-add", "-l"], env=env, capture_output=True).returncode != 2)


@contextlib.contextmanager
def ssh_agent(world, *keys):
    path = world.env["SSH_AUTH_SOCK"] = str(world.root / "agent")
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.PIPE) as agent:
        try:
            wait_for_ssh_agent(world.env)
            for key in keys:
                subprocess.run(["ssh-add", "-q", key], env=world.env, check=True)
            yield agent
        finally:
            agent.terminate()


def start_sshd(world, servers, key, host_key):
    settings = f"HostKey {host_key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nUsePAM no\n"
    # A second key, which ssh would add to known_hosts in passing.
    settings += f"HostKey {make_key(world.root / 'spare-host-key', 'ecdsa')}\nPasswordAuthentication no\n"
    config = world.write(world.root / "sshd_config", settings + "KbdInteractiveAuthentication no\n")
    if USER == "root":
        Path("/run/sshd").mkdir(exist_ok=True)

    def serve(connection):
        subprocess.run(["/usr/sbin/sshd", "-iqf", config], stdin=connection, stdout=connection)

    return servers.start(serve, (HOST, 0)).port


def send_ssh_home(world):
    """ssh takes the home folder from the user database, and not from HOME."""
    passwd = world.write(".users", f"{USER}:x:{os.getuid()}:{os.getgid()}::{world.home}:/bin/sh\n")
    preload = f"LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD={passwd} NSS_WRAPPER_GROUP=/etc/group"
    world.env["GIT_SSH_COMMAND"] = f"env {preload} ssh"


def git_signs_with(world, **settings):
    world.write(world.home / ".gitconfig", IDENTITY)
    lines = (f"git config --global {name.replace('_', '.')} '{value}'" for name, value in settings.items())
    on_host(world, "; ".join([*lines, "git config --global commit.gpgSign true", "git init -q"]))


@contextlib.contextmanager
def gnupg(world):
    """Yields the fingerprint of a new key. Its agent is left stopped, as it is after a login."""
    (world.home / ".gnupg").mkdir(mode=0o700, exist_ok=True)
    try:
        make = "gpg -q --batch --passphrase '' --quick-gen-key 'Some One <one@example.com>' future-default"
        listing = on_host(world, f"{make}; gpg -K --with-colons; gpgconf --kill all")
        yield next(line.split(":")[9] for line in listing.splitlines() if line.startswith("fpr"))
    finally:
        on_host(world, "gpgconf --kill all")


def gpg_key_files(world):
    return sorted((world.home / ".gnupg/private-keys-v1.d").iterdir())
