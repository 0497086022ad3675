"""A Docker engine of the tests' own, and a small image made of this machine's programs."""

import contextlib
import functools
import io
import os
import re
import secrets
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from tests.support.world import TOOLS, eventually

IMAGE = "sandgate-test:latest"
# For a user who may not start an engine: one that the tests may use as they like.
GIVEN_ENGINE = os.environ.get("SANDGATE_TEST_DOCKER_HOST")
_CLIENT = shutil.which("docker")
_DAEMON = shutil.which("dockerd", path=f"{os.environ['PATH']}:/usr/sbin")
# Elsewhere the tests that need an engine are not collected.
POSSIBLE = sys.platform == "linux" and bool(GIVEN_ENGINE or os.getuid() == 0)
_HOST_PROGRAMS = ("bash", "curl", "git", "rg", "ssh-add")


class DockerEngine:
    def __init__(self, host):
        self.host = host

    def docker(self, *arguments, check=True, **options):
        env = {"DOCKER_HOST": self.host, "PATH": os.environ["PATH"], "HOME": "/nonexistent"}
        done = subprocess.run([_CLIENT, *arguments], env=env, capture_output=True, timeout=100, **options)
        assert not (check and done.returncode), done.stderr
        return done.stdout.decode().strip()

    def containers(self, world, *options):
        """The names of the containers that Sandgate has for a world's project."""
        label = f"--filter=label=sandgate.project={world.project}"
        return self.docker("ps", "--format={{.Names}}", label, *options).split()

    def serve(self, world):
        world.env["DOCKER_HOST"] = self.host
        world.env["PATH"] += os.pathsep + os.path.dirname(_CLIENT)


@contextlib.contextmanager
def running_engine():
    folder = Path(tempfile.mkdtemp(prefix="sg-docker-", dir="/tmp"))
    folder.chmod(0o711)
    (folder / "daemon.json").write_text("{}")
    engine = DockerEngine(f"unix://{folder}/socket")
    places = {"config-file": "daemon.json", "data-root": "data", "exec-root": "exec", "pidfile": "pid"}
    arguments = [f"--{option}={folder / name}" for option, name in places.items()]
    arguments += ["--iptables=false", "--bridge=none", "--ip-forward=false", "--ip-masq=false"]
    # A machine's own engine may share its containerd. That refuses some folder names, such as "x_".
    namespace = f"sg-docker-{secrets.token_hex(4)}"
    arguments += [f"--containerd-namespace={namespace}", f"--containerd-plugins-namespace={namespace}-p"]
    with (folder / "log").open("wb") as log:
        # It outlives the world whose variables are set now.
        env = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
        daemon = subprocess.Popen([_DAEMON, "-H", engine.host, *arguments], env=env, stdout=log, stderr=log)

    def answers():
        assert daemon.poll() is None, (folder / "log").read_text()
        return engine.docker("version", "--format={{.Server.Version}}", check=False)

    try:
        eventually(answers, 60, "dockerd")
        yield engine
    finally:
        daemon.terminate()
        daemon.wait(60)
        mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
        for mount in sorted((mount for mount in mounts if mount.startswith(f"{folder}/")), reverse=True):
            subprocess.run(["umount", "-l", mount], check=True)
        shutil.rmtree(folder)


@contextlib.contextmanager
def engine_with_image():
    with contextlib.nullcontext(DockerEngine(GIVEN_ENGINE)) if GIVEN_ENGINE else running_engine() as engine:
        if not engine.docker("images", "--quiet", IMAGE):
            engine.docker("import", "-", IMAGE, input=_root_file_system())
        yield engine


@functools.cache
def _shared_engine(config):
    """One for the whole run, whichever folders of tests import the fixture."""
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    return stack.enter_context(engine_with_image())


@pytest.fixture
def engine(request, world):
    """The engine, which the world's commands will use."""
    if not _CLIENT or not POSSIBLE or not (GIVEN_ENGINE or _DAEMON):
        pytest.skip("needs dockerd and root, or SANDGATE_TEST_DOCKER_HOST")
    shared = _shared_engine(request.config)
    shared.serve(world)
    return shared


def _root_file_system():
    busybox = shutil.which("busybox")
    node = shutil.which("node", path=f"{TOOLS}:{os.environ['PATH']}")
    programs = {"node": node, **{name: shutil.which(name) for name in _HOST_PROGRAMS}}
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    files = {"/bin/busybox": busybox}
    links = {f"/bin/{applet}": "busybox" for applet in applets if applet not in (*programs, "busybox")}
    for name, program in programs.items():
        # Each keeps its place, since some find their libraries by it.
        real = os.path.realpath(program)
        files[real], links[f"/bin/{name}"] = real, real
        libraries = subprocess.run(["ldd", real], capture_output=True, text=True).stdout
        files |= {os.path.normpath(path): path for path in re.findall(r"(/\S+) \(0x", libraries)}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        for place, source in files.items():
            member = tar.gettarinfo(source, place)
            member.mode = 0o755
            with open(source, "rb") as content:
                tar.addfile(member, content)
        for place, target in links.items():
            tar.addfile(_member(place, type=tarfile.SYMTYPE, linkname=target))
        tar.addfile(_member("/tmp", type=tarfile.DIRTYPE, mode=0o1777))
        users = b"root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n"
        tar.addfile(_member("/etc/passwd", size=len(users)), io.BytesIO(users))
    return archive.getvalue()


def _member(place, **fields):
    member = tarfile.TarInfo(place.lstrip("/"))
    for name, value in fields.items():
        setattr(member, name, value)
    return member
