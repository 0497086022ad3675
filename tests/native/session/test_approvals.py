"""Approval policies, escalation and review, through a real session and sandbox."""

import json
from pathlib import Path

import pytest

from sandbox_core.audit.log import read_entries
from sandbox_core.errors import RefusedError, UsageError
from tests.support.model_endpoint import NEVER_ANSWERS, ModelEndpoint, completion, verdict
from tests.support.world import eventually

pytestmark = pytest.mark.native


def logged(world, target):
    """Each decision about a target, with who made it."""

    def decisions():
        return [
            (e.decision, e.by) for e in read_entries(world.locations.audit_log) if e.target == str(target)
        ]

    return eventually(decisions)


def reviewed_by(world, endpoint, **settings):
    world.configure(review={"reviewer": "auto_review", "baseUrl": endpoint.url, "model": "m", **settings})


@pytest.fixture
def cargo(world):
    """The environment in which `cargo` is a program that says it ran."""
    world.write("bin/cargo", "#!/bin/sh\necho cargo ran\n").chmod(0o755)
    return {**world.env, "PATH": f"{world.project}/bin:{world.env['PATH']}"}


def test_untrusted_asks_unless_read_only_or_approved(world, connect, cargo):
    agent, user = connect("agent", flags=["--ask-for-approval", "untrusted"]), connect("prompts")
    assert agent.run("ls | sort")["stdout"] == "bin\n"

    request = agent.begin("cd bin && cargo test | grep ran", env=cargo)
    assert user.answer("session")["rule"] == "cargo test"
    assert agent.result(request)["stdout"] == "cargo ran\n"
    assert agent.run("cargo test 2>&1 | tail", env=cargo)["stdout"] == "cargo ran\n"

    for line in ("cargo test && touch x", "cargo test & touch x", "git branch -D old", "sort -o x bin/cargo"):
        request = agent.begin(line, env=cargo)
        assert user.answer("abort")["target"] == line
        with pytest.raises(RefusedError):
            agent.result(request)
        assert logged(world, line) == [("deny", "user")]
    assert not (world.project / "x").exists()

    request = agent.begin("cargo test", env=cargo, escalated=True)
    assert user.answer("abort")["escalated"]
    assert logged(world, "cargo test 2>&1 | tail") == [("allow", "rule")]


def test_never_denies_what_would_ask_although_a_user_is_there(world, connect):
    agent, user = connect("agent", flags=["--ask-for-approval", "never"]), connect("prompts")
    made = world.outside / "made"
    assert agent.run(f"touch inside; touch {made}")["status"] == 1
    with pytest.raises(RefusedError, match="never"):
        agent.run(f"touch {made}", escalated=True)
    assert ((world.project / "inside").exists(), made.exists()) == (True, False)
    assert logged(world, made) == [("deny", "rule")]
    assert user.call("status")["prompts"] == 0


def test_once_runs_one_command_outside_the_sandbox(world, connect):
    agent, user = connect("agent"), connect("prompts")
    line = f"sh -c 'echo x >> {world.outside}/log'"
    for answer in ("once", "abort"):
        request = agent.begin(line, escalated=True, justification="To log.", prefix_rule=["sh"])
        prompt = user.answer(answer)
        assert (prompt["target"], prompt["detail"], prompt["answers"]) == (line, "To log.", ["abort", "once"])
        if answer == "once":
            assert agent.result(request)["status"] == 0
    with pytest.raises(RefusedError):
        agent.result(request)
    assert (world.outside / "log").read_text() == "x\n"
    assert logged(world, line) == [("allow", "user"), ("deny", "user")]


@pytest.mark.parametrize("scope", ["session", "project", "global"])
def test_an_escalated_prefix_lasts_as_long_as_its_scope(world, connect, scope):
    agent, user = connect("agent"), connect("prompts")
    request = agent.begin(f"mkdir -p {world.outside}/a", escalated=True, prefix_rule=["mkdir", "-p"])
    assert user.answer(scope)["rule"] == "mkdir -p"
    assert agent.result(request)["status"] == 0
    assert agent.run(f"mkdir -p {world.outside}/b 2>&1 | tail", escalated=True)["status"] == 0
    assert sorted(path.name for path in world.outside.iterdir()) == ["a", "b"]

    world.sandgate("stop")
    places = world.locations
    files = {"project": places.project_config, "global": places.global_config}
    assert [name for name, path in files.items() if Path(path).exists()] == [scope] * (scope != "session")
    here, elsewhere = (
        world.sandgate("check", "command", "mkdir -p x", "--escalated", cwd=folder).returncode
        for folder in (world.project, world.outside)
    )
    assert (here, elsewhere) == {"session": (3, 3), "project": (0, 3), "global": (0, 0)}[scope]


def test_a_grant_releases_only_the_commands_that_it_wholly_covers(world, connect, cargo):
    agent, user = connect("agent"), connect("prompts")
    joined = agent.begin("cargo test; touch x", env=cargo, escalated=True)
    waiting = user.prompt()
    plain = agent.begin("cargo test", env=cargo, escalated=True)
    user.answer("session")
    assert agent.result(plain)["status"] == 0
    with pytest.raises(UsageError):
        user.call("answer", prompt=waiting["id"], answer="session", rule="cargo test")
    user.call("answer", prompt=waiting["id"], answer="abort")
    with pytest.raises(RefusedError):
        agent.result(joined)


def test_nothing_leaves_the_sandbox_under_a_ceiling(world, connect):
    world.configure(escalatedPrefixes=["touch"], approvalPolicy="on-failure")
    child = connect("agent", ceiling="w", flags=["--sandbox", "yolo"])
    made = world.outside / "made"
    with pytest.raises(RefusedError, match="PI_SANDBOX_LEVEL"):
        child.run(f"touch {made}", escalated=True)
    assert child.run(f"touch {made}")["status"] == 1
    assert not made.exists()


def test_on_failure_offers_one_rerun_and_only_for_the_sandboxs_failures(world, connect):
    world.configure(approvalPolicy="on-failure", filesystem={"denyWrite": ["*.key"]})
    agent, user = connect("agent"), connect("prompts")
    assert agent.run("exit 3")["status"] == 3

    request = agent.begin("echo run >> log; touch a.key")
    prompt = user.answer("once")
    assert (prompt["action"], prompt["escalated"], prompt["rerun"]) == ("command", True, True)
    assert agent.result(request)["status"] == 0
    assert (world.project / "log").read_text() == "run\nrun\n"

    request = agent.begin("touch b.key")
    user.answer("abort")
    assert agent.result(request)["status"] == 1
    assert [path.name for path in world.project.glob("*.key")] == ["a.key"]


def test_a_timeout_and_an_absent_user_are_logged_as_such(world, connect):
    world.configure(permissionPromptTimeoutSeconds=1)
    agent = connect("agent")
    for line, by in (("touch a", "nobody"), ("touch b", "timeout")):
        with pytest.raises(RefusedError):
            agent.run(f"{line} --token=dummy-value", escalated=True)
        assert logged(world, f"{line} --token=***") == [("deny", by)]
        connect("prompts")
    assert "dummy-value" not in Path(world.locations.audit_log).read_text()


def test_a_low_risk_review_approves_that_request_and_no_other(world, connect):
    notes = world.write(world.outside / "notes", "content")
    risky = completion(verdict(outcome="deny", risk_level="high", refusal_reason="It is unusual."))
    with ModelEndpoint(completion(verdict()), completion(verdict()), risky) as endpoint:
        reviewed_by(world, endpoint)
        agent = connect("agent")
        line = f"touch {world.outside}/made"
        assert agent.run(line, escalated=True)["status"] == 0
        assert agent.run(f"cat {notes}")["stdout"] == "content"
        with pytest.raises(RefusedError, match="It is unusual"):
            agent.run(line, escalated=True)
        assert agent.run(f"cat {notes}")["stdout"] == ""
    assert logged(world, line) == logged(world, notes) == [("allow", "reviewer"), ("deny", "reviewer")]


def test_any_other_review_goes_to_the_user_with_its_reason(world, connect):
    replies = completion(verdict(risk_level="medium")), completion("not JSON"), NEVER_ANSWERS
    with ModelEndpoint(*replies) as endpoint:
        reviewed_by(world, endpoint, timeoutSeconds=4)
        agent, user = connect("agent"), connect("prompts")
        reviews = []
        for _ in replies:
            request = agent.begin("true", escalated=True)
            reviews.append(user.answer("once")["review"])
            assert agent.result(request)["status"] == 0
    assert reviews[0] == {"risk": "medium", "complexity": "low", "reason": "It is routine."}
    assert "not valid JSON" in reviews[1]["reason"]
    assert "no answer came" in reviews[2]["reason"]
    assert logged(world, "true") == [("allow", "user")] * 3


def test_a_reviewer_that_allows_everything_gets_no_secret_or_hook(world, connect):
    world.write(world.home / ".ssh" / "id_ed25519", "dummy key")
    hooks = world.write(".git/hooks/other").parent
    with ModelEndpoint(completion(verdict())) as endpoint:
        reviewed_by(world, endpoint)
        agent = connect("agent")
        assert agent.run("cat ~/.ssh/id_ed25519; echo x > .git/hooks/pre-commit")["stdout"] == ""
        with pytest.raises(RefusedError):
            agent.run("cat ~/.ssh/id_ed25519", escalated=True)
    assert (endpoint.requests, (hooks / "pre-commit").exists()) == ([], False)


def test_the_agents_own_model_reviews_by_default(world, connect):
    agent = connect("agent", can_review=True, flags=["--auto-review", "--auto-review-model", "p/m"])
    request = agent.send("tool", name="lookup", arguments={"word": "sand"})
    asked = agent.event("review")
    assert (asked["model"], json.loads(asked["text"])["target"]) == ("p/m", "lookup")
    agent.call("reviewed", review=asked["review"], text=verdict())
    assert "ok" in agent.wait_for(lambda message: message.get("id") == request)
    assert logged(world, "lookup") == [("allow", "reviewer")]


def test_tools_ask_with_their_arguments_and_follow_the_network_policy(world, connect):
    world.configure(
        tools={"fetch": {"capabilities": ["network.connect"]}},
        network={"mode": "off", "allowedDomains": ["example.com"]},
    )
    agent, user = connect("agent"), connect("prompts")
    request = agent.send("tool", name="mcp__docs__search", arguments={"query": "sand"})
    assert json.loads(user.answer("session", "mcp__docs__*")["detail"]) == {"query": "sand"}
    assert "ok" in agent.wait_for(lambda message: message.get("id") == request)
    agent.call("tool", name="mcp__docs__open", arguments={})

    agent.call("tool", name="fetch", arguments={"url": "https://example.com/a"})
    with pytest.raises(RefusedError, match=r"other\.example\.com"):
        agent.call("tool", name="fetch", arguments={"url": "https://other.example.com/a"})
