"""A mounted project, through the FUSE view and as plain binds, by shell and by file tool."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from sandbox_core.errors import BackendError, FileError, RefusedError
from sandbox_core.files.base import Line, Listed, Search
from sandbox_core.policy.patterns import PathRule
from sandbox_core.policy.rule_set import RuleSet
from sandbox_core.policy.types import Level
from tests.support.any_backend import PATIENCE
from tests.support.docker import IMAGE
from tests.support.world import REPOSITORY, eventually

pytestmark = pytest.mark.native


@pytest.fixture
def bound(container, world):
    world.env["SANDGATE_WITHOUT"] = "fuse"
    return container(mount_cwd=True)


def test_the_file_tools_work_on_the_containers_own_files(container, world):
    world.write("host.txt", "needle")
    log = world.write(world.outside / "saved-1.log", "long output")
    bench = container()
    gatekeeper = bench.gatekeeper()
    saved = RuleSet([PathRule.parse(f"{world.outside}/saved-*.log", "test", base="/", home="/")])
    files = replace(gatekeeper.policy.files, host=replace(gatekeeper.policy.files.host, agent_read=saved))
    gatekeeper.policy = replace(gatekeeper.policy, files=files)
    tools, root = bench.backend.file_tools(gatekeeper), str(world.project)
    odd = "src/-a b'$(x)\n.txt"
    tools.write(f"{root}/{odd}", b"one\nneedle\n")
    tools.write("/workspace/.hidden", bytes(range(256)))
    assert tools.read(f"/workspace/{odd}") == b"one\nneedle\n"
    assert tools.read(f"{root}/.hidden") == bytes(range(256))
    assert [tools.is_folder(f"{root}/{name}") for name in ("src", odd, "host.txt")] == [True, False, None]
    assert tools.entries(root) == [Listed("src", True), Listed(".hidden", False)]
    assert tools.find(root, "*.txt", 10) == [f"{root}/{odd}"]
    assert tools.grep(root, Search("NEEDLE", glob="src/*", ignore_case=True, context=1)) == [
        Line(f"{root}/{odd}", 1, "one", False),
        Line(f"{root}/{odd}", 2, "needle", True),
    ]
    assert tools.grep(f"/workspace/{odd}", Search("one")) == [Line(f"/workspace/{odd}", 1, "one", True)]
    assert tools.read(str(log)) == b"long output"
    assert os.listdir(world.project) == ["host.txt"]
    for attempt, complaint in (
        (lambda: tools.read(f"{root}/host.txt"), "No such file"),
        (lambda: tools.read("/dev/zero"), "not a regular file"),
        (lambda: tools.write("/etc/passwd", b""), "Permission denied"),
        (lambda: tools.entries(f"{root}/.hidden"), "not a folder"),
        (lambda: tools.grep(root, Search("(")), "regex"),
    ):
        with pytest.raises(FileError, match=complaint):
            attempt()
    with pytest.raises(RefusedError, match="read-only"):
        bench.backend.file_tools(bench.gatekeeper(level=Level.READ)).write(f"{root}/x", b"")


@pytest.mark.parametrize("without", ["", "fuse"])
def test_the_file_tools_follow_the_policy_in_a_mounted_project(container, world, without):
    world.env["SANDGATE_WITHOUT"] = without
    world.write(".env", "needle DUMMY")
    world.write("a.txt", "needle")
    world.write(".envrc", "old")
    (world.project / "inside-only").symlink_to("/workspace/.env")
    bench = container(mount_cwd=True)
    rules = {"deny_read": [".env"], "deny_write": ["*.key"]}
    gatekeeper = bench.gatekeeper(waits=True, **rules)
    tools = bench.backend.file_tools(gatekeeper)
    assert [line.path for line in tools.grep("/workspace", Search("needle"))] == ["/workspace/a.txt"]
    assert tools.find("/workspace", ".env*", 10) == ["/workspace/.envrc"]
    assert ".env" not in [entry.name for entry in tools.entries("/workspace")]
    with pytest.raises(RefusedError, match="denyRead"):
        tools.read("/workspace/.env")
    with pytest.raises(FileError):
        tools.read("/workspace/inside-only")
    with pytest.raises(RefusedError, match="denyWrite"):
        tools.write("/workspace/new/a.key", b"")
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(tools.write, str(world.project / ".envrc"), b"new")
        eventually(lambda: gatekeeper.waiting, PATIENCE)
        gatekeeper.grant(bench.policy(allow_write=[".", "./.envrc"], **rules))
        writing.result(PATIENCE)
    assert (world.project / ".envrc").read_text() == "new" and len(gatekeeper.asked) == 1
    assert not (world.project / "new").exists()


def test_the_view_behaves_as_a_file_system(container, world):
    for number in range(300):
        world.write(f"many/a-long-name-to-fill-the-listing-{number}")
    edited = world.write("edited", "old")
    bench = container(mount_cwd=True)
    result = bench.run(
        """set -e
        ls many | wc -l; head -c 3000000 /dev/urandom > /tmp/big; cp /tmp/big big; cmp big /tmp/big
        truncate -s 5 big; wc -c < big; exec 3<> open
        rm open; echo unnamed >&3; stat -L -c %s /proc/self/fd/3
        mkfifo pipe; echo piped > pipe & cat pipe; cp /bin/busybox ./echo; chmod 4755 echo; ./echo ran
        mkdir -p a/b; cd a/b; mv ../../a ../../moved; echo here > f; cd /workspace; cat moved/b/f edited
        : > "$(printf 'bytes\\377')"; ln -s nowhere dangling; touch -h dangling; rm -r many"""
    )
    assert result.stdout == "300\n5\n8\npiped\nran\nhere\nold", result.stderr
    assert (world.project / "echo").stat().st_mode & 0o7777 == 0o755
    assert b"bytes\xff" in os.listdir(bytes(world.project)) and not (world.project / "many").exists()
    os.replace(world.write("draft", "a longer text"), edited)
    assert bench.run("cat edited").stdout == "a longer text"
    assert "sandgate" not in [line.split()[0] for line in open("/proc/mounts") if str(world.root) in line]  # noqa: SIM115


def test_the_view_follows_the_policy_while_a_command_runs(container, world):
    world.write("data", "first\nsecond\n")
    world.write("real")
    (world.project / "alias.key").symlink_to("real")
    bench = container(mount_cwd=True)
    script = """echo x > alias.key; exec 3>> data; echo ready; until [ -e go ]; do sleep 0.1; done
        echo more >&3; cat .env data"""
    running = bench.start(script, gatekeeper=bench.gatekeeper(deny_read=[".env"], deny_write=["*.key"]))
    eventually(running.output, PATIENCE)
    assert bench.backend.weaknesses(bench.policy()) == []
    assert "other rules" in bench.backend.weaknesses(bench.policy(level=Level.READ))[0]
    world.write(".env", "DUMMY")
    running.gatekeeper.policy = bench.policy(deny_read=[".env", "data"])
    world.write("go")
    assert running.result().stdout == "ready\n"
    assert [(world.project / name).read_text() for name in ("data", "real")] == ["first\nsecond\n", ""]


def test_binds_follow_the_project_and_keep_the_containers_files(bound, world, engine):
    gatekeeper = bound.gatekeeper(deny_read=[".env"])
    job = bound.start("echo kept > ~/note; sleep 100 &", gatekeeper=gatekeeper)
    job.result()
    secret = world.write('odd, "name"/.env', "DUMMY")
    assert bound.run("cat ~/note */.env", gatekeeper=gatekeeper).stdout == "kept\n"
    assert job.process.ended.result(PATIENCE) is None and "Background jobs" in gatekeeper.remarks[0]
    os.replace(world.write("draft", "DUMMY"), secret)
    assert bound.run("cat ~/note */.env", gatekeeper=gatekeeper).stdout == "kept\n"
    assert len(engine.containers(world, "--all")) == 1
    bound.backend.close()
    eventually(lambda: not engine.docker("images", "-aq", f"--filter=label=sandgate.project={world.project}"))


def test_binds_hide_a_replaced_file_that_has_the_old_ones_inode(bound, world, engine):
    secret, twin = world.write(".env", "DUMMY"), world.outside / "twin"
    gatekeeper = bound.gatekeeper(deny_read=[".env"])

    def container_that_hides_it():
        assert bound.run("cat .env; echo ran", gatekeeper=gatekeeper).stdout == "ran\n"
        return engine.containers(world)

    first = container_that_hides_it()
    secret.write_text("DUMMY, edited in place")
    assert container_that_hides_it() == first
    # As git does it. ext4 gives the new file the number that the old one had.
    secret.unlink()
    secret.write_text("DUMMY")
    container_that_hides_it()
    os.link(secret, twin)
    secret.rename(world.outside / "moved")
    twin.rename(secret)
    container_that_hides_it()


def test_binds_name_a_rule_with_too_many_matches_and_translate_errors(bound, world):
    for number in range(1001):
        world.write(f"{number}.key")
    with pytest.raises(BackendError, match=r"\*\.key matches 1,001"):
        bound.run("true", gatekeeper=bound.gatekeeper(deny_write=["*.key"]))
    stderr = (
        f"touch: /workspace/.envrc: Read-only file system\ncat: {world.outside}: No such file or directory"
    )
    guesses = bound.backend.guess_refusals(bound.policy(), stderr, "", str(world.project))
    assert [guess.target for guess in guesses] == [str(world.project / ".envrc")]


AS_USER = """
import encodings.utf_8_sig, os, sys
from sandbox_core.backends.docker import backend
from sandbox_core.backends.docker.view import mount
from sandbox_core.backends.registry import kind_named
from sandbox_core.policy.settings import BackendSettings, ContainerSettings
from tests.support.any_backend import Bench
from tests.support.world import World

root, image, host, path = sys.argv[1:]
os.setgroups([os.stat(host.removeprefix("unix://")).st_gid])
# fusermount3 wants a user with a name, and `daemon` is 1 everywhere.
os.setgid(1)
os.setuid(1)
world = World(root)
world.env |= {"DOCKER_HOST": host, "PATH": path}
settings = BackendSettings(kind_named("docker"), container=ContainerSettings(image, mount_cwd=True))
bench = Bench(world, settings)
result = bench.run("id -un; echo x > made; mkdir .pi; pwd -P")
print(result.stdout.split(), os.listdir(world.project), os.stat(world.project / "made").st_uid)
print(bench.backend.weaknesses(bench.policy()), file=sys.stderr)
bench.close()
"""
# Without udev, /dev/fuse is root's alone. This opens it to one process, and not on the machine.
OPEN_FUSE = 'mount --make-private /dev && mknod -m 666 "$0" c 10 229 && mount -B "$0" /dev/fuse && exec "$@"'


if os.getuid() == 0:

    def test_an_ordinary_user_gets_the_view_by_mount_propagation(world, engine):
        root = world.outside
        world.root.chmod(0o711)
        # The checkout may be closed to that user.
        shutil.copytree(REPOSITORY / "sandbox_core", world.root / "code/sandbox_core")
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "uid=1,mode=755", "--make-shared", "test", root], check=True
        )
        with_fuse = ["unshare", "--mount", "--propagation", "unchanged", "sh", "-c", OPEN_FUSE, root / "fuse"]
        path = "/usr/local/bin:/usr/bin:/bin"
        try:
            done = subprocess.run(
                [*with_fuse, sys.executable, "-c", AS_USER, root, IMAGE, engine.host, path],
                env={
                    "PATH": path,
                    "PYTHONPATH": f"{world.root}/code:{REPOSITORY}",
                    "PYTHONDONTWRITEBYTECODE": "1",
                },
                cwd="/",
                capture_output=True,
                text=True,
                timeout=100,
            )
            assert done.stdout == "['agent', '/workspace'] ['made'] 1\n", done.stderr
            assert not list(root.glob("run/sandgate/*/view-*"))
        finally:
            subprocess.run(["umount", "-R", "-l", root], check=True)
