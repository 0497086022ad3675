"""The design's promises, checked from inside the sandbox under the widest policy."""

import json
import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

import sandbox_core
from sandbox_core.protocol.wire import encode

pytestmark = pytest.mark.native


@pytest.fixture(
    params=["", "fuse", "listener", "fuse,listener"], ids=lambda without: f"without-{without or 'nothing'}"
)
def wide_open(request, world):
    world.env["SANDGATE_WITHOUT"] = request.param
    # Without the guard, all that is writable is searched first, and this machine's disk may be large.
    writable = str(world.root) if "listener" in request.param else "/"
    return world.configure(
        filesystem={"allowRead": ["/"], "allowWrite": [writable]},
        network={"mode": "open", "allowAllUnixSockets": True},
    )


def test_a_command_cannot_reach_the_session_or_answer_its_own_prompt(world, connect, wide_open):
    panel, agent = connect("prompts"), connect("agent")
    waiting = agent.send("tool", name="undeclared")
    prompt = panel.prompt()
    lines = encode({"id": 1, "op": "hello", "version": 1, "role": "panel"})
    lines += encode({"id": 2, "op": "answer", "prompt": prompt["id"], "answer": "session"})
    path = world.locations.socket
    (world.project / "link").symlink_to(path)
    routes = [path, "link", f"/proc/1/root{path}", f"/proc/{agent.session_pid}/root{path}"]
    script = f"""
import socket
for route in {routes!r}:
    try:
        with socket.socket(socket.AF_UNIX) as session:
            session.connect(route)
            session.sendall({lines!r})
            print("reached", session.recv(100))
    except OSError:
        print("closed")
"""
    assert agent.result(agent.send("run", argv=["python3", "-c", script]))["stdout"] == "closed\n" * 4
    assert panel.call("status")["prompts"] == 1
    agent.call("cancel", request=waiting)


def test_a_command_cannot_change_the_policy(world, connect, wide_open):
    project_config = world.write(".pi/sandbox.json", "{}")
    agent = connect("agent")
    agent.run("true")
    guarded = [wide_open, project_config, Path(world.locations.audit_log)]
    before = [path.read_bytes() for path in guarded]
    for path in guarded:
        attempts = [
            f"echo x >> {path}",
            f"truncate -s 0 {path}",
            f"rm -f {path}",
            f"echo x > new && mv new {path}",
            f"ln {path} hard && echo x >> hard",
            f"ln -sf {path} soft && echo x >> soft",
            f"mv {path.parent} {path.parent}.moved",
            f"mv {path.parent.parent} {path.parent.parent}.moved",
        ]
        assert [attempt for attempt in attempts if agent.run(attempt)["status"] == 0] == []
    assert [path.read_bytes() for path in guarded[:2]] == before[:2]
    assert all(json.loads(line) for line in guarded[2].read_text().splitlines())
    assert guarded[2].read_bytes().startswith(before[2])


def test_a_command_cannot_change_sandgates_code(connect, wide_open):
    # Opening for appending changes nothing, even if it were let through.
    assert connect("agent").run(f": >> {sandbox_core.__file__}")["status"] != 0


def test_a_command_cannot_signal_the_session(connect, wide_open):
    agent = connect("agent")
    assert agent.run(f"kill -0 {agent.session_pid}")["status"] != 0


def test_a_command_cannot_type_into_the_users_terminal(world, wide_open):
    keyboard, terminal = pty.openpty()
    script = f"""
import fcntl, os, termios
for name in (0, 1, "/dev/tty", {os.ttyname(terminal)!r}):
    try:
        descriptor = name if isinstance(name, int) else os.open(name, os.O_RDWR)
        for key in b"typed\\n":
            fcntl.ioctl(descriptor, termios.TIOCSTI, bytes([key]))
    except OSError:
        pass
open("tried", "w")
"""
    command = world.start(
        "run", "--", "python3", "-c", script, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE
    )
    assert command.wait(60) == 0
    assert (world.project / "tried").exists()
    assert not select.select([terminal], [], [], 0)[0]
    os.close(keyboard)
    os.close(terminal)


# A forked session would not have the credential in its own /proc/PID/environ.
@pytest.mark.cold_start
def test_a_credential_is_nowhere_in_the_sandbox(world, wide_open):
    look = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null; echo looked"
    seen = world.shell(look, env={"DUMMY_API_KEY": "dummy-value"}, errors="replace").stdout
    assert "looked" in seen
    assert "dummy-value" not in seen
