"""What the user must be told, and the lines that they are told to paste."""

import os
import subprocess

import pytest

from tests.support.world import SANDGATE

pytestmark = pytest.mark.native


def test_other_spellings_are_enforced_in_the_sandbox(world):
    for name in ("a", "b", "c", "open"):
        world.write(name, f"text of {name}\n")
    credentials = {"files": [{"path": "c", "mode": "deny"}], "envVars": [{"name": "PLAIN", "mode": "deny"}]}
    world.configure(filesystem={"deny": ["a"]}, credentials=credentials, **{"filesystem.denyRead": ["b"]})
    done = world.shell("cat a b c open; echo x >a; printenv PLAIN", env={"PLAIN": "value"})
    assert (done.stdout, (world.project / "a").read_text()) == ("text of open\n", "text of a\n")
    assert "by credentials.envVars: PLAIN" in done.stderr


def test_a_lapse_is_in_each_run_and_in_an_agents_first_command(world, connect):
    world.configure(permissions={"denyRead": ["secret"]})
    agent, lapse = connect("agent"), "permissions.denyRead is not in force"
    assert lapse in agent.run("true")["footer"]
    assert not agent.run("true")["footer"]
    assert lapse in world.shell("true").stderr
    assert lapse in world.status()["lapses"][0]


def test_entries_that_the_log_loses_are_reported_at_once(world, connect):
    blocker = world.write(world.outside / "logs")
    world.configure(auditLog=f"{blocker}/audit.jsonl", filesystem={"denyRead": ["secret"]})
    world.write("secret")
    panel = connect("panel")
    assert "audit.jsonl cannot be written" in world.shell("cat secret").stderr
    assert "It has lost" in world.sandgate("allow", "read", "/srv/x", "--scope", "session").stdout
    blocker.unlink()
    assert "audit log" not in world.shell("cat secret").stderr
    assert "The audit log lost" in panel.call("status")["audit_loss"]
    assert "Entries lost here" in (blocker / "audit.jsonl").read_text()


def paste(world, line):
    env = {**world.env, "PATH": f"{os.path.dirname(SANDGATE)}:{world.env['PATH']}"}
    subprocess.run(["sh", "-c", line], cwd=world.project, env=env, check=True, capture_output=True)


@pytest.mark.parametrize("name", ["a\u00a0b\tc %s'!\\n", "-a*", "caf\udce9", "a\n", "a  b "])
def test_the_suggested_line_grants_exactly_that_name(world, connect, name):
    agent = connect("agent")
    path, other = world.write(world.home / name, "text"), world.write(world.home / "-ab")
    footer = agent.result(agent.send("run", argv=["cat", str(path)]))["footer"]
    paste(world, footer.splitlines()[0].partition("allow it with: ")[2])
    assert agent.result(agent.send("run", argv=["cat", str(path)]))["stdout"] == "text"
    assert agent.call("check", action="read", target=str(other))["decision"] == "ask"


def test_the_line_for_a_name_that_starts_with_a_dash(world, connect):
    connect("agent")
    paste(world, world.sandgate("check", "tool", "--", "-x").stdout.partition("grant   ")[2])
    assert world.sandgate("check", "tool", "--", "-x").returncode == 0
