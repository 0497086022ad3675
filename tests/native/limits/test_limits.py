"""Limits on the real kernel, both ways. Every workload is bounded, and ends by itself if nothing stops it."""

import os
import signal
import sys

import pytest

from tests.support import cgroups
from tests.support.world import eventually

pytestmark = pytest.mark.native

BACKENDS = ["bubblewrap", "landlock"] if sys.platform == "linux" else ["seatbelt"]
WAYS = ["measured", "cgroup"] if cgroups.usable_parents() else ["measured"]
MEMORY, PROCESSES = "raise limits.memory, in ", "raise limits.processes, in "


def holding(megabytes, then="time.sleep(15)"):
    return f"python3 -c 'import os, time; held = b\"x\" * ({megabytes} << 20)\n{then}'"


@pytest.fixture(params=WAYS)
def parents(request, world):
    """The delegated cgroups: none, for the measuring way."""
    if request.param == "measured":
        world.env["SANDGATE_CGROUP"] = "off"
        yield []
        return
    with cgroups.delegated() as folders:
        world.env["SANDGATE_CGROUP"] = os.pathsep.join(map(str, folders))
        yield folders
        world.close()
        assert cgroups.below(folders) == []


@pytest.fixture(params=BACKENDS)
def limit(request, world, parents):
    return lambda **limits: world.configure(backend=request.param, limits=limits)


def test_children_that_together_take_too_much_memory_are_stopped(world, limit):
    limit(memory="100m")
    done = world.shell(f"for n in 1 2 3; do (setsid {holding(45)} &); done; sleep 15; echo survived")
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "")
    assert "Stopped the command: it used more than 100m of memory" in done.stderr
    assert MEMORY in done.stderr and PROCESSES not in done.stderr
    after = world.shell(holding(45, "print(1)"))
    assert (after.returncode, after.stdout, after.stderr) == (0, "1\n", "")


def test_too_many_processes_are_stopped_with_their_orphans(world, limit):
    limit(processes=30, memory="300m")
    done = world.shell("for n in $(seq 100); do (setsid sleep 15 &); done; sleep 15; echo survived")
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "")
    assert PROCESSES in done.stderr and MEMORY not in done.stderr


def test_threads_count_as_processes(world, limit):
    limit(processes=20)
    threads = 'for _ in range(40): __import__("threading").Thread(target=time.sleep, args=[15]).start()'
    assert PROCESSES in world.shell(holding(0, threads)).stderr


def test_shared_pages_count_once(world, limit):
    limit(memory="120m")
    done = world.shell(holding(60, "os.fork(); os.fork(); time.sleep(0.5)") + "; echo survived")
    assert (done.returncode, done.stdout, done.stderr) == (0, "survived\n", "")


def test_a_background_job_is_stopped_and_the_next_footer_says_so(world, limit):
    limit(memory="60m")
    world.shell(f"(until [ -e go ]; do sleep 0.05; done; {holding(120)}) >/dev/null 2>&1 &")
    world.write("go")
    said = eventually(lambda: world.shell("true").stderr, what="a footer")
    assert "Stopped the background job of `sh -c" in said and MEMORY in said
    assert world.shell("true").stderr == ""


def test_each_command_has_limits_of_its_own(world, limit):
    limit(processes=20)
    for _ in range(2):
        done = world.shell("for n in $(seq 14); do sleep 15 >/dev/null 2>&1 & done; sleep 0.3")
        assert (done.returncode, done.stderr) == (0, "")


def test_node_and_java_start_under_200m(world, parents):
    world.configure(limits={"memory": "200m", "processes": 200})
    done = world.shell("node -e 'setTimeout(() => console.log(1), 300)' && java -version")
    assert (done.returncode, done.stdout, "Stopped" in done.stderr) == (0, "1\n", False), done.stderr


def test_the_status_says_which_way(world, parents):
    world.configure(limits={"memory": "4g", "processes": 2000})
    way = "enforced by a cgroup" if parents else "measured and stopped"
    said = " ".join(world.sandgate("status").stdout.split())
    assert f"4g of memory and 2000 processes for each command, {way}" in said


def test_without_limits_nothing_is_set_up(world, parents):
    world.shell("sleep 15 >/dev/null 2>&1 &")
    assert (cgroups.below(parents), "Limits" in world.status()["backend"]["details"]) == ([], False)


def test_a_command_keeps_no_descriptor_of_its_cgroup(world, limit):
    limit(memory="100m", processes=50)
    assert world.shell("ls /dev/fd/").stdout.split() == ["0", "1", "2", "3"]


def test_the_next_session_removes_the_cgroups_of_one_that_was_killed(world, parents):
    world.configure(limits={"processes": 50})
    world.shell("sleep 15 >/dev/null 2>&1 &")
    (session,) = world.session_pids()
    os.kill(session, signal.SIGKILL)
    eventually(lambda: not os.path.exists(f"/proc/{session}"))
    eventually(lambda: not any((left / "cgroup.procs").read_text() for left in cgroups.below(parents)))
    assert world.shell("true").returncode == 0
    eventually(lambda: not cgroups.below(parents))


def test_a_folder_that_is_no_cgroup_leaves_the_limits_measured(world):
    world.env["SANDGATE_CGROUP"] = str(world.outside)
    world.configure(limits={"memory": "50m"})
    assert MEMORY in world.shell(holding(100)).stderr
    assert "measured and stopped" in world.status()["backend"]["details"]["Limits"]
    assert os.listdir(world.outside) == []


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "seatbelt"])
def test_measuring_has_a_backstop_in_the_kernel(world, backend):
    world.env["SANDGATE_CGROUP"] = "off"
    world.configure(backend=backend, limits={"processes": 100})
    most = int(world.shell("bash -c 'ulimit -Hu'").stdout)
    with open("/proc/loadavg") as load:
        assert 100 < most < int(load.read().split()[3].partition("/")[2]) + 6000
