"""A session's commands are on one machine: they see each other's processes, and none of the host's."""

import os
import secrets
import subprocess

import pytest

from tests.support.processes import mentioning
from tests.support.world import eventually

pytestmark = pytest.mark.native
PYTHON = "/usr/bin/python3"
SERVER = """
import socket, time
server = socket.create_server(('127.0.0.1', 0))
print(server.getsockname()[1], flush=True)
time.sleep(300)
"""
STATES = "ps -e -o stat="


@pytest.mark.parametrize("without", ["", "fuse,listener"])
@pytest.mark.parametrize(
    "stop", ["kill $(cat pid)", "pkill -f '[s]erver.py'", "kill $(lsof -ti :$(cat port))"]
)
def test_a_later_command_finds_and_stops_a_server(make_rig, world, without, stop):
    rig = make_rig(without)
    world.write("server.py", SERVER)
    server = rig.start(f"{PYTHON} -I server.py >port & echo $! >pid; until [ -s port ]; do sleep 0.01; done")
    assert server.finish().status == 0
    pid = (world.project / "pid").read_text().strip()
    assert "server.py" in rig.run("ps -o args= -p $(cat pid)").stdout
    sockets = rig.run("ss -ltnp")
    assert f"pid={pid}," in sockets.stdout and sockets.stderr == ""
    stopped = rig.run(stop)
    assert (stopped.status, stopped.stderr, stopped.gatekeeper.asked) == (0, "", [])
    server.process.ended.result(20)
    assert rig.run("kill -0 $(cat pid)").status != 0


def test_the_hosts_processes_and_sandgates_own_are_not_there(rig, marker):
    with subprocess.Popen(["sleep", marker]) as bystander:
        try:
            assert rig.run(["ps", "-e", "-o", "args="]).stdout == "sandgate\nps -e -o args=\n"
            assert "No such process" in rig.run(f"kill -0 {bystander.pid}").stderr
        finally:
            bystander.kill()


def test_ending_one_command_ends_all_of_its_processes_and_no_others(rig, marker):
    def start(name):
        sleep = f"sleep {marker}{name}"
        running = rig.start(f"(setsid {sleep} &); (env -i {sleep} &); exec {sleep}")
        eventually(lambda: len(mentioning(f"sleep\0{marker}{name}")) == 3)
        return running

    older, ended, newer = start(1), start(2), start(3)
    ended.process.kill()
    ended.process.ended.result(20)
    assert [len(mentioning(f"{marker}{name}")) for name in (1, 2, 3)] == [3, 0, 3]
    rig.close()
    assert not mentioning(marker)
    assert [running.finish().status for running in (older, ended, newer)] == [-9] * 3


def test_a_job_that_keeps_changing_its_pid_is_ended_too(rig, world, marker):
    world.write("hop", '[ "$1" -lt 2000 ] && { : >hopping; setsid sh hop $(($1 + 1)) & }\n')
    other, hopper = rig.start(f"exec sleep {marker}"), rig.start("sh hop 0")
    hopper.finish()
    eventually((world.project / "hopping").exists)
    hopper.process.kill()
    hopper.process.ended.result(20)
    assert sorted(rig.run(["ps", "-e", "-o", "comm="]).stdout.split()) == ["ps", "sandgate", "sleep"]
    other.process.kill()
    other.finish()


def test_no_zombies_gather(rig, marker):
    rig.run(f"for n in $(seq 40); do (true &); (sleep {marker} &); done")
    rig.run(f"pkill -xf 'sleep {marker}'")
    eventually(lambda: len(rig.run(STATES.split()).stdout.split()) == 2, what="only ps and process 1")


def test_a_command_ends_when_its_own_jobs_do(rig, marker):
    lasting = rig.start(f"sleep {marker} &")
    brief = rig.start("sleep 0.05 &")
    assert lasting.finish().status == brief.finish().status == 0
    brief.process.ended.result(20)
    assert not lasting.process.ended.done()


def test_shared_memory_and_system_v_ipc_are_the_sessions_own(make_rig):
    rig, name = make_rig(), secrets.token_hex(8)
    first = rig.start(f"echo shared >/dev/shm/{name}; ipcmk -M 4321 -Q -S 1 >/dev/null; echo made; read _")
    first.wait_for("made")
    look = f"cat /dev/shm/{name}; ipcs | grep -c ^0x"
    assert rig.run(look).stdout == "shared\n3\n"
    first.finish()
    assert rig.run(look).stdout == "shared\n3\n"
    assert not os.path.exists(f"/dev/shm/{name}")
    assert rig.run("readlink /proc/self/ns/ipc").stdout.strip() != os.readlink("/proc/self/ns/ipc")
    assert make_rig().run(look).stdout == "0\n"
