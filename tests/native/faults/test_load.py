import os
import socket
import subprocess
from base64 import b64decode

import pytest

from sandbox_core import Sandbox
from sandbox_core.errors import UsageError
from sandbox_core.protocol import wire
from tests.support.processes import descendants, usage
from tests.support.world import eventually

pytestmark = [pytest.mark.native, pytest.mark.timeout(600)]

# The tests that check it start cold, since a fork's figure leaves out pages that it has not touched.
MOST_MEGABYTES = 250


@pytest.mark.cold_start
def test_twenty_clients_starting_at_once_get_one_session(world):
    clients = [world.start("run", "--", "sh", "-c", 'echo x >> "$TMPDIR/seen"') for _ in range(20)]
    assert [client.communicate(timeout=120)[1] for client in clients] == [""] * 20
    assert len(world.session_pids()) == 1
    # A second session would have emptied the private temp folder.
    assert world.shell('wc -l < "$TMPDIR/seen"').stdout.strip() == "20"


@pytest.mark.cold_start
def test_two_hundred_commands_at_once(world, connect):
    agent = connect("agent")
    agent.seconds = 300
    os.mkfifo(world.project / "gate")
    keep_open = os.open(world.project / "gate", os.O_RDWR)
    requests = [agent.begin(f"exec 3<gate; : > up{n}; read -r <&3; echo {n}") for n in range(200)]
    eventually(lambda: len(list(world.project.glob("up*"))) == 200, seconds=300)
    os.close(keep_open)
    assert [agent.result(request)["stdout"] for request in requests] == [f"{n}\n" for n in range(200)]
    assert usage(agent.session_pid)["peak"] < MOST_MEGABYTES


@pytest.mark.cold_start
def test_a_thousand_queued_requests_are_released_by_one_grant(world, connect):
    panel, agent = connect("prompts"), connect("agent")
    for number in range(1000):
        world.write(world.outside / str(number), "x")
    script = f"""
import threading
threading.stack_size(256 * 1024)
read = []
threads = [threading.Thread(target=lambda n=n: read.append(open(f"{world.outside}/{{n}}").read())) for n in range(1000)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print(len(read))
"""  # noqa: E501
    request = agent.send("run", argv=["python3", "-c", script])
    prompts = [panel.prompt() for _ in range(1000)]
    assert agent.run("echo still served")["stdout"] == "still served\n"
    panel.call("answer", prompt=prompts[0]["id"], answer="session")
    assert agent.result(request)["stdout"] == "1000\n"
    assert usage(agent.session_pid)["peak"] < MOST_MEGABYTES


@pytest.mark.cold_start
def test_a_gigabyte_of_output_through_the_command_line(world):
    command = world.start("run", "--", "head", "-c", "1G", "/dev/zero", text=False)
    assert sum(map(len, iter(lambda: command.stdout.read(1 << 20), b""))) == 1 << 30
    assert command.wait() == 0
    assert usage(world.session_pids()[0])["peak"] < MOST_MEGABYTES


@pytest.mark.cold_start
def test_a_gigabyte_of_output_as_events(connect):
    agent, size = connect("agent"), 0
    request = agent.begin("head -c 1G /dev/zero")
    while (message := agent.receive()).get("id") != request:
        size += len(b64decode(message.get("data", "")))
    assert (wire.result_of(message)["status"], size) == (0, 1 << 30)
    assert usage(agent.session_pid)["peak"] < MOST_MEGABYTES


def test_five_thousand_commands_leak_nothing(world):
    with Sandbox(world.project) as sandbox:
        [session] = world.session_pids()

        def after(count):
            assert {sandbox.run(["echo", "x"], env=world.env).stdout for _ in range(count)} == {b"x\n"}
            return {**usage(session), "processes": len(descendants(session))}

        warm, late = after(200), after(4800)
    for name, slack in {"descriptors": 20, "threads": 6, "processes": 8, "memory": 8}.items():
        assert late[name] <= warm[name] + slack, (name, warm, late)


@pytest.mark.parametrize(
    "garbage",
    [
        b"\xff\xfe\n",
        b"[1]\n",
        b'{"id":[],"op":7}\n',
        b"[" * 100_000 + b"\n",
        b"x" * (wire.MAX_LINE_BYTES + 2),
    ],
    ids=["binary", "not-an-object", "not-a-request", "nested", "oversized"],
)
def test_garbage_gets_an_error_and_disturbs_nobody(world, connect, garbage):
    agent = connect("agent")
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.settimeout(60)
        stranger.connect(world.locations.socket)
        stranger.sendall(garbage)
        with stranger.makefile("rb") as replies:
            assert "error" in wire.decode(replies.readline())
            assert replies.readline() == b""
    assert agent.run("echo fine")["stdout"] == "fine\n"


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("no-such-op", {}),
        ("run", {}),
        ("run", {"shell": "a\0b"}),
        ("run", {"shell": "true", "cwd": "relative"}),
        ("run", {"shell": "\ud800"}),
        ("run", {"argv": ["true"], "timeout": "soon"}),
        ("grant", {"action": "read", "rule": "", "scope": "session"}),
        ("check", {"action": "fly", "target": "x"}),
    ],
)
def test_a_bad_request_is_explained_and_the_connection_goes_on(connect, op, fields):
    client = connect("agent")
    with pytest.raises(UsageError):
        client.call(op, **fields)
    assert client.call("live")["commands"] == []


@pytest.mark.cold_start
def test_a_client_that_never_reads_slows_only_its_own_command(connect):
    deaf, deaf_panel, agent = connect("agent"), connect("panel"), connect("agent")
    deaf.begin("yes")
    for _ in range(1000):
        deaf_panel.send("status")
    assert agent.run("echo fine")["stdout"] == "fine\n"
    assert usage(agent.session_pid)["peak"] < MOST_MEGABYTES
    deaf.close()
    eventually(lambda: agent.call("live")["commands"] == [])


def test_a_reader_that_leaves_gives_the_command_its_sigpipe(world):
    command = world.start("run", "--", "yes", stderr=subprocess.DEVNULL)
    assert command.stdout.readline() == "y\n"
    command.stdout.close()
    assert command.wait(30) in (141, -13)
