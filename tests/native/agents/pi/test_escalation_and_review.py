import json

import pytest

from tests.support.pi import call

pytestmark = pytest.mark.native


def escalated(command, **more):
    return call("bash", command=command, sandbox_permissions="require_escalated", **more)


def verdict(outcome, risk):
    return json.dumps(
        {"outcome": outcome, "risk_level": risk, "complexity": "low", "rationale": "As it seems."}
    )


def test_escalation_once_and_by_prefix(world, pi):
    agent = pi.start()
    first, second, third = (world.outside / name for name in "abc")

    agent.begin(escalated(f"touch {first}", escalation_reason="Needs the host"))
    dialog = agent.answer("Once")
    assert all(text in dialog["title"] for text in ("OUTSIDE", f"touch {first}", "Needs the host"))
    assert not agent.finish()[0].failed and first.exists()

    agent.begin(escalated(f"mkdir -p {second}", justification="Again", prefix_rule=["mkdir", "-p"]))
    assert "Rule  mkdir -p" in agent.answer("Session")["title"]
    agent.finish()
    assert not agent.run(escalated(f"mkdir -p {second}/more 2>&1 | tail"))[0].failed

    agent.begin(escalated(f"mkdir -p {second} && touch {third}"))
    agent.answer("Abort")
    assert agent.finish()[0].failed and not third.exists()


def test_a_shell_is_never_the_proposed_prefix_and_never_refuses_escalation(world, pi):
    agent = pi.start()
    agent.begin(escalated("bash -c true", prefix_rule=["bash"]))
    assert "Rule  bash\n" not in agent.answer("Abort")["title"] + "\n"
    agent.finish()
    agent.command("/permission approval never")
    assert agent.run(escalated(f"touch {world.outside}/a"))[0].failed
    assert list(world.outside.iterdir()) == []


def test_untrusted_asks_before_a_command_that_is_not_read_only(world, pi):
    agent = pi.start("--ask-for-approval", "untrusted")
    assert not agent.one("bash", command="ls").failed
    agent.begin(call("bash", command="touch made"))
    assert "in the sandbox" in agent.answer("Once")["title"]
    assert not agent.finish()[0].failed and (world.project / "made").exists()


def test_the_active_or_a_named_model_reviews_and_only_low_risk_passes(world, pi):
    read = call("read", path=str(world.write(world.outside / "a.txt", "outside")))
    agent = pi.start("--auto-review")

    pi.model.side_reply = verdict("allow", "low")
    assert agent.run(read)[0].text == "outside"
    assert pi.model.side_requests[-1]["model"] == "main"
    assert '"by":"reviewer"' in world.sandgate("log", "--json").stdout

    agent.command("/permission model scripted/second")
    pi.model.side_reply = verdict("allow", "high")
    agent.begin(read)
    assert "high risk, low complexity. As it seems." in agent.answer("Abort")["title"]
    assert agent.finish()[0].failed and pi.model.side_requests[-1]["model"] == "second"

    pi.model.side_reply = verdict("allow", "low")
    agent.command("/permission model scripted/none")
    agent.begin(read)
    assert "no model called scripted/none" in agent.answer("Abort")["title"]
    assert agent.finish()[0].failed


def test_with_nobody_there_a_bad_review_denies(world, pi):
    pi.model.side_reply = "Sure, go ahead."
    [result] = pi.run(escalated(f"touch {world.outside}/a"), flags=["--approvals-reviewer", "auto_review"])
    assert result.failed and pi.model.side_requests and list(world.outside.iterdir()) == []
