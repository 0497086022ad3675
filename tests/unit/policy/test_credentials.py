import pytest

from sandbox_core.errors import UsageError
from sandbox_core.policy.decide import decide
from sandbox_core.policy.model import CredentialRules
from sandbox_core.policy.pushes import parse_push, propose_push, push_covers
from sandbox_core.policy.types import Action, Entry, Outcome, Request
from sandbox_core.review.limits import may_review
from tests.support.policies import make_policy

REPOSITORY = "example.com/team/app"


def policy_with(world, allowed=(), pushes=()):
    lists = (tuple(Entry(text, "test") for text in texts) for texts in (allowed, pushes))
    return make_policy(world, credentials=CredentialRules(*lists))


def push(changes):
    return Request(Action.PUSH, f"{REPOSITORY} {changes}")


@pytest.mark.parametrize(
    ("rule", "target", "allowed"),
    [
        ("git:example.com", "git:example.com", True),
        (" Git: Example.COM", "git:example.com", True),
        ("git:*.example.com", "git:a.example.com", True),
        ("git:[::1]:8443", "git:[::1]:8443", True),
        ("git:example.com", "git:example.com:8443", False),
        ("git:example.com", "npm:example.com", False),
        ("env:token", "env:TOKEN", False),
    ],
)
def test_a_rule_covers_the_credential_that_it_names(world, rule, target, allowed):
    decision = decide(policy_with(world, allowed=[rule]), Request(Action.CREDENTIAL, target))
    assert decision.outcome is (Outcome.ALLOW if allowed else Outcome.ASK)


@pytest.mark.parametrize(
    ("rules", "changes", "allowed"),
    [
        (["main"], "update:main", True),
        (["main"], "create:main", True),
        (["main"], "delete:main", False),
        (["main"], "update:main create:other", False),
        (["main", "other"], "update:main create:other", True),
        (["topic/*"], "create:topic/a/b", True),
        (["topic/*"], "update:main", False),
        (["*"], "create:refs/tags/v1", False),
        (["*"], "delete:main", False),
        (["refs/tags/*"], "create:refs/tags/v1", True),
        (["create:*"], "update:main", False),
        (["delete:old"], "delete:old", True),
        (["delete:old"], "update:old", False),
        (["main"], "update:main\u00a0main", False),
    ],
)
def test_every_ref_of_a_push_needs_a_rule(world, rules, changes, allowed):
    policy = policy_with(world, pushes=[f"https://Example.com/team/app.git {rule}" for rule in rules])
    assert decide(policy, push(changes)).outcome is (Outcome.ALLOW if allowed else Outcome.ASK)


def test_a_rule_covers_no_other_repository(world):
    assert not decide(policy_with(world, pushes=[f"{REPOSITORY}-two *"]), push("update:main")).allowed


def test_each_proposed_step_covers_the_push(world):
    request = push("create:topic/a/b delete:old create:refs/tags/v1")
    steps = propose_push(request).steps
    assert [step.removeprefix(f"{REPOSITORY} ") for step in steps] == [
        "topic/a/b delete:old refs/tags/v1",
        "topic/a/* delete:* refs/tags/*",
        "* delete:* refs/tags/*",
    ]
    assert all(push_covers(policy_with(world), step, request) for step in steps)


@pytest.mark.parametrize("rule", [REPOSITORY, f"{REPOSITORY} force:main", f"{REPOSITORY} delete:"])
def test_a_rule_that_names_no_ref_is_an_error(rule):
    with pytest.raises(UsageError):
        parse_push(rule)


@pytest.mark.parametrize("request_", [push("update:main"), Request(Action.CREDENTIAL, "git:example.com")])
def test_no_model_approves_a_credential_or_a_push(world, request_):
    assert not may_review(request_, decide(policy_with(world), request_))
