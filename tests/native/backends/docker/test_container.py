"""The docker backend below the session, on a real engine. The conformance suite has the rest."""

import hashlib
import json
import os
import subprocess
from dataclasses import replace

import pytest

from sandbox_core.backends.base import Command
from sandbox_core.errors import BackendError
from sandbox_core.policy.model import NetworkRules
from sandbox_core.policy.types import Entry
from tests.support.any_backend import PATIENCE, Sleeper
from tests.support.docker import IMAGE
from tests.support.keys import wait_for_ssh_agent
from tests.support.servers import Servers, echo
from tests.support.world import eventually

pytestmark = pytest.mark.native


def test_by_default_nothing_of_the_host_is_there(container, world, engine):
    world.write("file", "HOST")
    proxies = {"proxies": {"default": {"httpProxy": "http://user:DUMMY@example.com"}}}
    world.write(world.home / ".docker/config.json", json.dumps(proxies))
    bench = container(memory="256m", cpus=64)
    gatekeeper = bench.gatekeeper(pass_env=(Entry("WANTED_*", "test"),))
    env = {"PLAIN": "DUMMY", "WANTED_LINES": "a\nb", "WANTED_TOKEN": "c d"}
    script = 'pwd; id -u; ls -A; ls "$1"; echo "$WANTED_LINES$WANTED_TOKEN"; env >&2'
    result = bench.run(script, world.project, gatekeeper=gatekeeper, env=env)
    assert result.stdout == "/workspace\n1000\na\nbc d\n"
    assert "DUMMY" not in result.stderr and f"={world.root}" not in result.stderr
    assert bench.run("echo kept > note").status == 0 and bench.run("cat note").stdout == "kept\n"
    assert os.listdir(world.project) == ["file"]

    (name,) = engine.containers(world)
    (described,) = json.loads(engine.docker("inspect", name))
    limits = described["HostConfig"]
    assert (limits["Memory"], limits["NanoCpus"] > 0, limits["PidsLimit"]) == (256 << 20, True, 512)
    assert (limits["NetworkMode"], limits["CapDrop"], described["Mounts"]) == ("none", ["ALL"], [])
    assert "256MiB" in eventually(lambda: "CPU" in (use := bench.backend.details()["use"]) and use, PATIENCE)
    notes = " ".join(bench.backend.agent_notes(gatekeeper.policy))
    assert "not mounted" in notes and "no network" in notes


def test_output_keeps_its_order_and_a_closed_pipe_ends_the_writer(container, world):
    bench = container()

    def start(script):
        ours, theirs = os.pipe()
        with open(os.devnull) as nothing, open(theirs, "wb"):
            command = Command(("sh", "-c", script), str(world.project), {}, nothing.fileno(), theirs, theirs)
            return bench.backend.start(command, bench.gatekeeper()), open(ours, "rb")

    process, output = start(
        """for n in 1 2 3; do echo $n; echo $n >&2; done; printf '\\377'
        (until [ -e go ]; do sleep 0.02; done; echo late) &"""
    )
    process.exited.result(PATIENCE)
    bench.run("touch go")
    with output:
        assert output.read() == b"1\n1\n2\n2\n3\n3\n\xfflate\n"
    process, output = start("exec yes")
    with output:
        assert output.read(2) == b"y\n"
    assert process.exited.result(PATIENCE) == -13


def test_a_command_cannot_end_the_container_and_a_fork_bomb_is_ended(container, world, engine):
    bench = container()
    bench.run("echo kept > note; kill -KILL -1")
    assert bench.run("cat note").stdout == "kept\n"
    sleeper = Sleeper()
    flood = bench.start(["bash", "-c", f"while :; do {sleeper} & done"])
    eventually(lambda: "fork" in flood.output(2), PATIENCE)
    flood.process.kill()
    flood.process.ended.result(PATIENCE)
    eventually(lambda: not sleeper.count(), PATIENCE)
    assert bench.run("echo fine").stdout == "fine\n"


def test_a_container_that_dies_is_an_error_and_is_replaced(container, world, engine):
    bench = container()
    running = bench.start("echo started; sleep 100")
    eventually(running.output, PATIENCE)
    engine.docker("kill", *engine.containers(world))
    with pytest.raises(BackendError, match="container stopped"):
        running.result()
    assert bench.run("echo again").stdout == "again\n"


def test_a_missing_image_runs_nothing_and_leaves_rebuild_reachable(container, world, engine):
    bench = container(image="sandgate-absent:latest", base_image=IMAGE)
    with pytest.raises(BackendError, match="sandgate container rebuild"):
        bench.run('touch "$1"', world.outside / "ran")
    assert not os.listdir(world.outside) and not engine.containers(world, "--all")
    assert "✗ image" in bench.backend.perform("doctor", print)
    lines = []
    # The test image has no apt.
    with pytest.raises(BackendError, match="Debian or Ubuntu"):
        bench.backend.perform("rebuild", lines.append)
    assert any("apt-get" in line for line in lines)


def test_a_named_container_is_reused_even_with_other_settings(container, world, engine):
    name = f"kept-{world.root.name}"
    first = container(name=name)
    first.run("echo one > ~/note; echo own > /workspace/note")
    first.backend.close()
    assert (engine.containers(world), engine.containers(world, "--all")) == ([], [name])
    same = container(name=name)
    assert same.run("cat ~/note note").stdout == "one\nown\n"
    with pytest.raises(BackendError, match="in use"):
        container(name=name, memory="1g").run("true")
    assert same.backend.perform("restart", print) == f"Started {name}."
    same.backend.close()
    with pytest.raises(BackendError, match="memory"):
        container(name=name, memory="1k").run("true")
    world.write("note", "host\n")
    for _ in range(2):
        mounted = container(name=name, mount_cwd=True)
        assert mounted.run("cat ~/note note").stdout == "one\nhost\n"
        mounted.backend.close()


def test_containers_that_sandgate_did_not_make_are_left_alone(container, world, engine):
    foreign = f"sandgate-foreign-{world.root.name}"
    engine.docker("run", "--network=none", f"--name={foreign}", IMAGE, "true")
    try:
        with pytest.raises(BackendError, match="did not make it"):
            container(name=foreign).run("true")
        ours, live = container(name=f"ours-{world.root.name}"), container()
        ours.run("true")
        live.run("true")
        assert "Stopped" in ours.backend.perform("stop", print)
        assert f"ours-{world.root.name}" in ours.backend.perform("prune", print)
        assert len(engine.containers(world, "--all")) == len(engine.containers(world)) == 1
        assert foreign in engine.docker("ps", "--all", "--format={{.Names}}")
    finally:
        engine.docker("rm", foreign)


def test_skills_are_read_only_and_follow_the_deny_rules(container, world):
    skills = world.home / ".pi/agent/skills"
    world.write(skills / "plain/SKILL.md", "plain ")
    world.write(skills / "plain/private.key", "DUMMY")
    world.write(world.outside / "linked/SKILL.md", "linked ")
    (skills / "linked").symlink_to(world.outside / "linked")
    world.write(".pi/skills/own/SKILL.md", "own")
    (world.project / ".pi/skills/planted").symlink_to(world.outside)
    bench = container(mount_skills=True)
    gatekeeper = bench.gatekeeper(deny_read=["~/*.key"])
    result = bench.run("cd /skills; cat */SKILL.md plain/*.key; touch own/x || ls", gatekeeper=gatekeeper)
    assert result.stdout == "linked ownplain linked\nown\nplain\n"
    assert bench.backend.file_tools(gatekeeper).read(str(skills / "linked/SKILL.md")) == b"linked "


def test_the_ssh_agent_is_forwarded_only_when_asked(container, world):
    socket, key = world.root / "agent", world.outside / "key"
    env = {**world.env, "SSH_AUTH_SOCK": str(socket)}
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "dummy-key", "-f", key], check=True)
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_for_ssh_agent(env)
            subprocess.run(["ssh-add", "-q", key], env=env, check=True)
            assert "dummy-key" in container(mount_ssh=True).run(["ssh-add", "-l"], env=env).stdout
            assert container().run(["ssh-add", "-l"], env=env).status == 2
        finally:
            agent.terminate()


def test_the_network_follows_its_switch_and_carries_large_bodies(container, world):
    data = os.urandom(6 << 20)
    (world.outside / "big").write_bytes(data)
    bench = container()
    online = replace(bench.settings, container=replace(bench.settings.container, network=True))
    # Down, then up and down at once through the tunnel that ssh would use.
    script = """curl -fsS --noproxy "" "http://localhost:$1/big" |
        bash -c "$SANDGATE_TUNNEL" sh localhost "$2" > both &"""
    with Servers() as servers:
        files, mirror = servers.files(world.outside), servers.start(echo)
        rules = NetworkRules(allowed=(Entry("localhost", "test"),))
        offline = bench.run(
            f'curl -fs --noproxy "" http://localhost:{files.port}/',
            gatekeeper=bench.gatekeeper(network=rules),
        )
        assert (offline.status, files.connections) == (7, 0)
        gatekeeper = bench.gatekeeper(network=rules, backend=online)
        running = bench.start(script, files.port, mirror.port, gatekeeper=gatekeeper)
        assert running.result().status == 0
        digest = hashlib.sha256(data).hexdigest()
        eventually(lambda: digest in bench.run("sha256sum both").stdout, PATIENCE)
    assert bench.backend.traffic().hosts
