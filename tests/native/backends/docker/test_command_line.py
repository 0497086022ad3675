"""The docker backend through the real command line and session."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.any_backend import PATIENCE, Sleeper
from tests.support.docker import IMAGE
from tests.support.world import eventually

pytestmark = pytest.mark.native


@pytest.fixture(autouse=True)
def chosen(world, container):
    world.configure(backend="docker", container={"image": IMAGE})


def test_switches_persist_and_say_what_they_need(world, engine):
    world.write("file", "HOST")
    assert world.shell("cat file").returncode == 1
    assert "needs a restart" in world.sandgate("container", "cwd", "on").stdout
    assert "No restart" in world.sandgate("container", "network", "on").stdout
    saved = json.loads(Path(world.locations.project_config).read_text())
    assert saved["container"] == {"mountCwd": True, "network": True}
    assert world.shell("cat file").stdout == "HOST"
    assert "wins here" in world.sandgate("container", "cwd", "off", "--scope", "global").stdout
    status = json.loads(world.sandgate("container", "--json").stdout)
    (running,) = status["containers"]
    assert (status["cwd"], status["built"], running["state"]) == ("on", True, "running") and "CPU" in running[
        "use"
    ]
    for words in (["cwd"], ["stop", "on"], ["cwd", "maybe"], ["explode"]):
        refused = world.sandgate("container", *words)
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1), refused.stderr


def test_the_status_claims_none_of_the_hosts_runtime_access(world):
    assert world.shell(f"test -e {sys.executable}").returncode == 1
    assert "Runtime access" not in world.sandgate("status").stdout
    assert "Runtime access" in world.sandgate("status", "--backend", "bubblewrap").stdout


def test_the_status_says_that_the_network_is_off_until_the_container_has_one(world):
    def network(*flags):
        status = json.loads(world.sandgate("status", "--json", *flags).stdout)
        return status["network"], status["offline"]

    assert network() == ("off", True)
    assert network("--backend", "bubblewrap") == ("ask", False)
    world.sandgate("container", "network", "on")
    assert network() == ("ask", False)


def test_stop_restart_and_doctor(world, engine):
    world.shell("echo x > note")
    (first,) = engine.containers(world)
    assert first in world.sandgate("container", "stop").stdout
    assert engine.containers(world) == []
    restarted = world.sandgate("container", "restart")
    (second,) = engine.containers(world)
    assert second != first and f"Started {second}" in restarted.stdout
    doctor = world.sandgate("container", "doctor")
    assert doctor.returncode == 0 and "✓ git: git version" in doctor.stdout and "! chromium" in doctor.stdout


def test_a_timeout_kills_the_command(world):
    sleeper = Sleeper()
    world.shell("true")
    # The limit must leave a busy engine the time to start the command.
    done = world.shell(f"trap '' TERM; setsid {sleeper} & echo started; {sleeper}", "--timeout", "5")
    assert (done.returncode, done.stdout) == (124, "started\n")
    eventually(lambda: not sleeper.count())


@pytest.mark.parametrize("named", [False, True])
def test_no_container_outlives_a_killed_session(world, engine, named):
    flags = ["--sandbox-mount-cwd", *(["--sandbox-name", world.root.name] * named)]
    script = "for pipe in /proc/[0-9]*/fd/0; do sleep 100 > $pipe & done 2>/dev/null; echo started; sleep 100"
    command = world.start("run", *flags, "--", "sh", "-c", script)
    assert command.stdout.readline() == "started\n"
    os.kill(*world.session_pids(), signal.SIGKILL)
    assert command.wait(PATIENCE) == 125
    eventually(lambda: not engine.containers(world), PATIENCE)
    eventually(lambda: engine.containers(world, "--all") == [world.root.name] * named, PATIENCE)
    assert str(world.root) not in Path("/proc/mounts").read_text()


@pytest.mark.cold_start
def test_without_an_engine_nothing_runs(world):
    world.env["DOCKER_HOST"] = f"unix://{world.root}/no-engine"
    planted = world.write("bin/docker", f"#!/bin/sh\ntouch {world.outside}/planted\n")
    planted.chmod(0o755)
    world.env["PATH"] = f"{planted.parent}:{world.env['PATH']}"
    done = world.sandgate("run", "--", "touch", world.outside / "ran")
    assert done.returncode == 125 and "Start Docker" in done.stderr
    assert os.listdir(world.outside) == []
    assert world.sandgate("container", "doctor").returncode == 1
