"""Commands behave as they would outside, and end when they should."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from sandbox_core.errors import BackendError, UsageError
from sandbox_core.policy.model import NetworkRules
from sandbox_core.policy.types import NetworkMode
from tests.support.bubblewrap import descendants
from tests.support.processes import LIBC_SIGNALS, mentioning, stopped
from tests.support.world import REPOSITORY, alive, eventually

pytestmark = pytest.mark.native
NAMESPACE = "readlink /proc/self/ns/mnt"


def gate_threads():
    return {thread for thread in threading.enumerate() if thread.name == "gate"}


def test_exit_statuses_are_a_shells(rig, world):
    world.write("plain", "echo no shebang").chmod(0o755)
    world.write("data")
    statuses = {
        ("sh", "-c", "exit 42"): 42,
        ("sh", "-c", "kill -TERM $$"): -signal.SIGTERM,
        ("sh", "-c", "exit 143"): 143,
        ("no-such-program",): 127,
        ("./missing",): 127,
        ("./data",): 126,
        ("./plain",): 0,
    }
    policy = rig.policy()
    assert {argv: rig.run(argv, policy).status for argv in statuses} == statuses
    gone = rig.run(["true"], policy, cwd=str(world.project / "gone"))
    assert (gone.status, "cannot enter" in gone.stderr) == (126, True)


def test_arguments_environment_and_umask_pass_unchanged(rig):
    words = ["", "a b", "--", "'\"$x", os.fsdecode(b"\xff\xfe"), *["y" * 100_000] * 5]
    assert rig.run(["printf", "%s\n", *words]).stdout.split("\n")[:-1] == words
    assert "ODD NAME=a\nb\n" in rig.run(["/usr/bin/env"], env={"ODD NAME": "a\nb"}).stdout
    assert rig.run("umask; touch f; stat -c %a f", umask=0o027).stdout == "0027\n640\n"
    with pytest.raises(UsageError, match="NUL"):
        rig.run(["echo", "a\0b"])


def test_a_command_inherits_no_signal_setting_descriptor_or_privilege(rig):
    lines = rig.run(["cat", "/proc/self/status"]).stdout.splitlines()
    status = dict(line.split(":\t") for line in lines if ":\t" in line)
    for field in ("SigIgn", "SigBlk", "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"):
        assert int(status[field], 16) & ~(LIBC_SIGNALS if field == "SigIgn" else 0) == 0, field
    assert (status["NoNewPrivs"], status["Uid"].split()[0]) == ("1", str(os.getuid()))
    assert rig.run("ls /proc/$$/fd").stdout.split() == ["0", "1", "2"]


@pytest.mark.parametrize("without", ["", "listener"])
def test_process_1_and_the_kernels_settings_are_out_of_reach(make_rig, without):
    script = """
        kill -KILL 1; kill -STOP 1; kill -INT 1; kill -HUP 1
        cat /proc/1/environ /proc/1/maps; readlink /proc/1/fd/0 /proc/1/root
        test -w /proc/sys/kernel/core_pattern && echo writable; unshare -U echo nested; echo done
    """
    assert make_rig(without).run(script).stdout == "done\n"


def test_a_signal_reaches_the_whole_group(rig):
    running = rig.start("trap 'echo trapped; exit 3' TERM; sh -c 'echo ready; exec sleep 300'")
    running.wait_for("ready")
    running.process.signal(signal.SIGTERM)
    result = running.finish()
    assert (result.status, result.stdout) == (3, "ready\ntrapped\n")


def test_a_background_job_outlives_its_command_and_ends_with_the_backend(rig, marker):
    running = rig.start(f"sleep {marker} & echo done")
    assert running.finish().stdout == "done\n"
    assert rig.run("ps -e -o comm=").stdout.count("sleep") == 1
    assert mentioning(marker) and not running.process.ended.done()
    rig.close()
    assert running.process.ended.done()
    assert mentioning(marker) == []


def test_kill_ends_everything_even_what_is_held_or_detached(rig, world, marker):
    file = world.write(world.outside / "f")
    running = rig.start(f"trap '' TERM HUP; setsid sleep {marker} & cat {file} - {marker} & echo > {file}")
    eventually(lambda: len(running.gatekeeper.waiting) == 2)
    running.process.kill()
    assert running.finish().status == -signal.SIGKILL
    running.process.ended.result(20)
    assert mentioning(marker) == []
    assert all(future.cancelled() for _, future in running.gatekeeper.waiting)


def test_a_sandbox_is_reused_and_its_last_command_cannot_end_the_next(rig):
    policy = rig.policy()
    first = rig.start(NAMESPACE, policy)
    namespace = first.finish().stdout
    second = rig.start(f"read go; {NAMESPACE}", policy)
    first.process.kill()
    first.process.signal(signal.SIGKILL)
    assert second.finish().stdout == namespace


def test_many_commands_at_once_and_in_a_row_leak_nothing(make_rig):
    descriptors_before, threads_before = len(os.listdir("/proc/self/fd")), threading.active_count()
    rig = make_rig()
    policy = rig.policy()
    with ThreadPoolExecutor(12) as threads:
        outputs = threads.map(lambda number: rig.run(["echo", number], policy).stdout, range(60))
        assert list(outputs) == [f"{number}\n" for number in range(60)]
    rig.close()
    assert descendants(os.getpid()) == {}
    eventually(lambda: threading.active_count() <= threads_before)
    assert len(os.listdir("/proc/self/fd")) <= descriptors_before


def test_commands_share_one_private_network_unless_it_is_open(rig):
    def namespace(policy):
        return rig.run("readlink /proc/self/ns/net", policy).stdout.strip()

    private, host = rig.policy(), os.readlink("/proc/self/ns/net")
    assert namespace(private) == namespace(rig.policy(allow_write=[])) != host
    opened = replace(private, network=NetworkRules(mode=NetworkMode.OPEN))
    assert namespace(opened) == host
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = ["bash", "-c", f": < /dev/tcp/127.0.0.1/{server.getsockname()[1]}"]
        assert (rig.run(connect, private).status, rig.run(connect, opened).status) == (1, 0)


@pytest.mark.parametrize("depth", [1, 2, 3], ids=["launcher", "relay", "init"])
def test_if_a_helper_dies_the_command_ends_and_the_next_one_works(rig, world, marker, depth):
    # The held `cat` may fail a moment before the sandbox ends, so the shell has to outlast it.
    running = rig.start(f"sleep {marker} & cat {world.write(world.outside / 'f', 'SECRET')} 2>&-; wait")
    running.held()
    network = rig.run("readlink /proc/self/ns/net").stdout
    helpers = descendants(os.getpid())
    for pid in (pid for pid in helpers if helpers[pid] == depth):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    with pytest.raises(BackendError, match="broke"):
        running.finish()
    assert (running.output(), mentioning(marker)) == ("", [])
    eventually(lambda: not any(alive(pid) for pid in helpers if helpers[pid] >= depth))
    assert rig.run("readlink /proc/self/ns/net").stdout == network


def test_if_the_gate_fails_nothing_is_served(rig, world):
    running = rig.start(f"read go; cat {world.write(world.outside / 'f', 'SECRET')}")
    running.gatekeeper.ask = None
    with pytest.raises(BackendError, match="broke"):
        running.finish()
    assert running.output() == ""
    assert rig.run("echo recovered").stdout == "recovered\n"


def test_an_exit_after_the_gate_failed_is_not_taken_for_the_commands_own(rig, world):
    gates_before = gate_threads()
    running = rig.start(f"cat {world.write(world.outside / 'f', 'SECRET')} & read go")
    running.held()
    gates = gate_threads() - gates_before
    helpers = descendants(os.getpid())
    (shell,) = (pid for pid in mentioning("& read go") if helpers.get(pid) == 4)
    # A stopped relay holds open the moment between the gate's end and the sandbox's.
    with stopped(pid for pid in helpers if helpers[pid] == 2):
        running.gatekeeper.waiting[0][1].set_result("not a decision")
        eventually(lambda: not all(gate.is_alive() for gate in gates))
        running.type()
        eventually(lambda: not Path(f"/proc/{shell}").exists())
    with pytest.raises(BackendError, match="broke"):
        running.finish()
    assert running.output() == ""
    assert rig.run("echo recovered").stdout == "recovered\n"


OWNER = """
import sys
import threading
from tests.support.bubblewrap import Rig
from tests.support.world import World
world = World(sys.argv[1])
file = world.write(world.outside / "f")
rig = Rig(world)
print(flush=True)
running = rig.start(f"sleep {sys.stdin.readline().strip()} & cat {file}")
running.held()
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("lines", [1, 2], ids=["while building", "while holding"])
def test_nothing_survives_its_owners_sigkill(world, marker, lines):
    root = world.root / "owner"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER, root], cwd=REPOSITORY, **pipes) as owner:
        print(marker, file=owner.stdin, flush=True)
        assert [owner.stdout.readline() for _ in range(lines)] == ["\n"] * lines
        helpers = eventually(lambda: (found := descendants(owner.pid)) and max(found.values()) > 2 and found)
        owner.kill()
    eventually(lambda: not any(map(alive, helpers)) and not mentioning(marker))
    assert str(root) not in Path("/proc/self/mountinfo").read_text()
