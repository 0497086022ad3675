"""pi's own dialog."""

import json
from pathlib import Path

import pytest

from tests.support.forge import Forge
from tests.support.logins import store_git_login
from tests.support.pi import call
from tests.support.servers import Servers
from tests.support.sessions import talkers

pytestmark = pytest.mark.native


def saved_reads(path):
    return json.loads(Path(path).read_text())["filesystem"]["allowRead"] if Path(path).exists() else []


def test_each_of_the_four_answers(world, pi):
    files = [str(world.write(world.home / name / "a.txt", name)) for name in ("no", "now", "here", "always")]
    agent = pi.start()

    agent.begin(call("read", path=files[0]))
    dialog = agent.answer("Abort")
    assert [option.split()[0] for option in dialog["options"]] == [
        "Abort",
        "Session",
        "Project",
        "Global",
        "Once",
        "Never",
        "Message",
        "Edit",
    ]
    assert files[0] in dialog["title"] and "~/no" in dialog["title"]
    assert agent.finish()[0].failed

    agent.begin(call("bash", command=f"cat {files[1]}"))
    agent.answer("Session")
    assert agent.finish()[0].text == "now"

    agent.begin(call("read", path=files[2]))
    agent.answer("Project")
    assert "~/work/project/.pi/sandbox.json" in agent.answer("Go back")["title"]
    assert saved_reads(world.locations.project_config) == []
    agent.answer("Project")
    agent.answer("Save")
    assert agent.finish()[0].text == "here"

    agent.begin(call("read", path=files[3]))
    agent.answer("Global")
    agent.answer("Save")
    assert agent.finish()[0].text == "always"
    assert "~/here" in saved_reads(world.locations.project_config)
    assert "~/always" in saved_reads(world.locations.global_config)


def test_the_rule_can_be_edited_but_must_cover_the_request(world, pi):
    first, second = (str(world.write(world.outside / name / "a.txt", name)) for name in ("one", "two"))
    agent = pi.start()
    agent.begin(call("read", path=first), call("read", path=second))
    agent.answer("Edit")
    agent.answer("/somewhere/else")
    assert "cover" in agent.answer(str(world.outside))["title"]
    assert f"Rule  {world.outside}" in agent.answer("Session")["title"]
    assert [result.text for result in agent.finish()] == ["one", "two"]


def test_dismissing_aborting_and_the_timeout_keep_it_blocked(world, pi):
    path = world.outside / "a.txt"
    write = call("write", path=str(path), content="first\nsecond\n")
    agent = pi.start()
    agent.begin(write)
    assert "│ +first\n│ +second" in agent.answer(None)["title"]
    assert agent.finish()[0].failed

    agent.begin(write)
    agent.dialog()
    agent.request("abort")
    assert agent.finish()[0].failed
    assert world.status()["prompts"] == 0

    world.configure(permissionPromptTimeoutSeconds=0.3)
    assert agent.run(write)[0].failed and not path.exists()


def test_the_agents_text_cannot_restyle_or_add_to_the_dialog(world, pi):
    path = world.write(world.outside / "a\x1b[2K\u202eb\nRule  harmless", "x")
    agent = pi.start()
    agent.begin(call("read", path=str(path)))
    title = agent.answer("Abort")["title"]
    assert "a‹ESC›[2K‹U+202E›b‹LF›Rule  harmless" in title
    assert not {"\x1b", "\u202e"} & set(title) and "\nRule  harmless" not in title


def test_a_grant_that_cannot_be_saved_says_why_and_can_be_given_for_the_session(world, pi):
    path = world.write(world.outside / "a.txt", "outside")
    agent = pi.start()
    agent.begin(call("read", path=str(path)))
    agent.answer("Project")
    world.write(".pi/sandbox.json", "{ broken")
    agent.answer("Save")
    assert "sandbox.json:1" in agent.answer("Session")["title"]
    assert agent.finish()[0].text == "outside"


def test_another_clients_answer_settles_pis_prompt(world, pi, approver):
    path = world.write(world.outside / "a.txt", "outside")
    agent = pi.start()
    agent.begin(call("read", path=str(path)))
    approver.answer("project", rule=str(world.root))
    assert agent.finish()[0].text == "outside"
    assert str(world.root) in saved_reads(world.locations.project_config)


def test_a_login_and_a_push_are_asked_as_what_they_are(world, pi):
    with Servers() as servers:
        forge = Forge(world, servers)
        pi.env |= forge.env
        store_git_login(world, forge, forge.url)
        agent = pi.start()
        agent.begin(call("bash", command="git push origin main"))
        assert "Use this credential?" in agent.answer("Once")["title"]
        title = agent.answer("Once")["title"]
        assert "Allow this push?" in title and "create main" in title
        assert not agent.finish()[0].failed
    assert forge.branches() == ["main"]


def test_pi_asks_beside_a_panel_and_can_refuse_with_a_message_or_for_good(world, pi):
    file = str(world.write(world.outside / "a.txt"))
    with talkers(world) as connect:
        panel, agent = connect("panel"), pi.start()
        agent.begin(call("read", path=file))
        agent.answer(None)
        # It goes through the session, and so follows any answer that the dismissal sent.
        agent.command("/playpen")
        panel.answer("once")
        assert not agent.finish()[0].failed

        agent.begin(call("read", path=file))
        assert "Answer here or in the panel" in agent.answer("Message")["title"]
        assert agent.footer == f"‖ waiting for you · Read: {file}"
        agent.answer("use the copy in ./data")
        assert "The user says: use the copy in ./data" in agent.finish()[0].text
        panel.event("prompt_closed")
        assert agent.footer.startswith("● sandbox on")

        agent.begin(call("read", path=file))
        agent.answer("Never")
        agent.answer("Save in ~/.pi")
        assert agent.finish()[0].failed
    assert (
        str(world.outside)
        in json.loads(Path(world.locations.global_config).read_text())["filesystem"]["denyRead"]
    )
