import json
from pathlib import Path

import pytest

from sandbox_core.audit.log import read_entries
from sandbox_core.errors import RefusedError, SaveError, UsageError
from tests.support.world import eventually

pytestmark = pytest.mark.native


@pytest.fixture
def note(world):
    return world.write(world.outside / "ref" / "note.txt", "hello\n")


def decision(client, path):
    return client.call("check", action="read", target=str(path))["decision"]


def logged(world, target):
    return [(e.decision, e.by) for e in read_entries(world.locations.audit_log) if e.target == str(target)]


@pytest.mark.parametrize("answer", ["session", "project", "global"])
def test_a_grant_releases_the_command_and_is_stored_where_it_says(world, connect, note, answer):
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(f"cat {note}")
    prompt = panel.answer(answer)
    assert (prompt["action"], prompt["target"], prompt["rule"]) == ("read", str(note), str(note.parent))
    assert agent.result(request)["stdout"] == "hello\n"
    for scope in ("project", "global"):
        file = Path(prompt[f"{scope}_file"])
        stored = json.loads(file.read_text())["filesystem"]["allowRead"] if file.exists() else None
        assert stored == ([".", str(note.parent)] if scope == answer else None)
    assert logged(world, note) == [("allow", "user")]


def test_an_abort_is_told_to_the_agent_and_not_asked_again(world, connect, note):
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(f"cat {note} || cat {note}")
    panel.answer("abort")
    result = agent.result(request)
    assert (result["status"], result["stdout"]) == (1, "")
    assert f"Refused reading {note}" in result["footer"]
    assert logged(world, note) == [("deny", "user")]


def test_a_timeout_keeps_access_blocked(world, connect, note):
    world.configure(permissionPromptTimeoutSeconds=1)
    panel, agent = connect("panel"), connect("agent")
    assert "not answered in time" in agent.run(f"cat {note}")["footer"]
    assert panel.event("prompt_closed")
    assert logged(world, note) == [("deny", "timeout")]


def test_with_nobody_to_ask_the_footer_gives_a_command_that_works(world, connect, note):
    agent = connect("agent")
    advice = agent.run(f"cat {note}")["footer"].partition("with: sandgate ")[2]
    assert world.sandgate(*advice.split()).returncode == 0
    assert agent.run(f"cat {note}")["stdout"] == "hello\n"


def test_duplicates_merge_and_one_grant_releases_all_that_it_covers(world, connect, note):
    other = world.write(note.with_name("other.txt"), "other\n")
    panel, agent = connect("panel"), connect("agent")
    requests = [agent.begin(f"cat {path}") for path in (note, note, other)]
    eventually(lambda: [c["state"] for c in panel.call("live")["commands"]] == ["held"] * 3)
    eventually(lambda: panel.call("status")["prompts"] == 2)
    panel.answer("session")
    assert [agent.result(request)["status"] for request in requests] == [0, 0, 0]


def test_the_first_answer_wins(connect, note):
    first, second, agent = connect("panel"), connect("prompts"), connect("agent")
    request = agent.begin(f"cat {note}")
    prompt = first.answer("abort")
    with pytest.raises(UsageError, match="answered already"):
        second.call("answer", prompt=prompt["id"], answer="session")
    assert agent.result(request)["status"] == 1
    assert decision(agent, note) == "ask"


@pytest.mark.parametrize(
    ("answer", "rule"), [("session", "/elsewhere"), ("session", ""), ("never", "/elsewhere")]
)
def test_an_answer_that_does_not_fit_leaves_the_prompt_open(connect, note, answer, rule):
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(f"cat {note}")
    prompt = panel.prompt()
    with pytest.raises(UsageError):
        panel.call("answer", prompt=prompt["id"], answer=answer, rule=rule)
    assert "home folder" in panel.call("preview", prompt=prompt["id"], rule=str(note.parents[2]))["message"]
    panel.call("answer", prompt=prompt["id"], answer="session", rule=str(note))
    assert agent.result(request)["status"] == 0
    assert decision(agent, note.with_name("other")) == "ask"


def test_a_failed_save_offers_a_session_grant(world, connect, note):
    world.write(".pi", "a file where the folder should be")
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(f"cat {note}")
    prompt = panel.prompt()
    with pytest.raises(SaveError, match="for this session"):
        panel.call("answer", prompt=prompt["id"], answer="project")
    panel.call("answer", prompt=prompt["id"], answer="session")
    assert agent.result(request)["status"] == 0


def test_a_prompt_follows_the_panel_and_falls_back_on_the_agent(connect, note):
    agent = connect("agent", can_prompt=True)
    request = agent.begin(f"cat {note}")
    prompt = agent.prompt()
    panel = connect("panel")
    assert agent.event("prompt_closed")["prompt"] == panel.prompt()["id"] == prompt["id"]
    panel.call("pause", prompt=prompt["id"], paused=True)
    assert panel.prompt()["paused"]
    panel.close()
    assert not agent.answer("session")["paused"]
    assert agent.result(request)["status"] == 0


def test_a_prompt_is_refused_when_the_last_one_who_could_answer_leaves(connect, note):
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(f"cat {note}")
    panel.prompt()
    panel.close()
    assert "Nobody was there" in agent.result(request)["footer"]


def test_cancelling_withdraws_the_prompt(connect, note):
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(f"cat {note}")
    prompt = panel.prompt()
    agent.call("cancel", request=request)
    assert agent.result(request)["aborted"]
    assert panel.event("prompt_closed")["prompt"] == prompt["id"]


def test_refusing_a_command_covers_its_later_requests(world, connect, note):
    later = world.write(world.outside / "later")
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(f"cat {note}; cat {later}")
    panel.call("refuse_command", command=panel.prompt()["command_id"])
    assert agent.result(request)["footer"].count("The user refused it") == 2


def test_saving_the_config_by_hand_releases_a_held_command(world, connect, note):
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(f"cat {note}")
    panel.prompt()
    world.configure(filesystem={"allowRead": [".", str(note)]})
    assert agent.result(request)["stdout"] == "hello\n"
    assert panel.event("reloaded")["changes"]


def test_session_grants_and_switches_end_with_the_last_agent(connect, note):
    panel, parent, child = connect("panel"), connect("agent"), connect("agent")
    panel.call("grant", action="read", rule=str(note), scope="session")
    panel.call("switch", level="r")
    child.close()
    eventually(lambda: len(panel.call("status")["agents"]) == 1)
    assert (decision(panel, note), parent.call("status")["level"]) == ("allow", "r")
    parent.close()
    eventually(lambda: (decision(panel, note), panel.call("status")["level"]) == ("ask", "w"))


def test_a_session_grant_from_the_command_line_outlasts_one_run(world, note):
    assert world.sandgate("allow", "read", note, "--scope", "session").returncode == 0
    assert [world.sandgate("run", "--", "cat", note).stdout for _ in range(2)] == ["hello\n"] * 2


def test_nothing_lifts_a_client_above_its_ceiling(world, connect):
    parent, child = connect("agent"), connect("agent", ceiling="r", flags=["--sandbox", "yolo"])
    for change in ({"level": "w"}, {"enabled": False}):
        with pytest.raises(RefusedError, match="PI_SANDBOX_LEVEL"):
            child.call("switch", **change)
    assert parent.call("switch", enabled=False)["state"] == "off"
    assert child.run("touch made")["status"] == 1
    assert not (world.project / "made").exists()


def test_an_agents_level_is_its_own_and_a_failed_switch_changes_nothing(connect):
    one, other = connect("agent"), connect("agent")
    assert one.call("switch", level="read-only")["level"] == "r"
    with pytest.raises(RefusedError):
        one.call("switch", level="w", sandbox="no-such-sandbox")
    assert [agent.call("status")["level"] for agent in (one, other)] == ["r", "w"]


def test_an_agent_that_leaves_but_lives_on_is_shown_as_detached(connect):
    panel = connect("panel")
    connect("agent").close()
    eventually(lambda: [agent["detached"] for agent in panel.call("status")["agents"]] == [True])
    connect("agent")
    assert [agent["detached"] for agent in panel.call("status")["agents"]] == [False]
