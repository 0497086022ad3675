"""`deniedPrefixes` and `askPrefixes`."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core import load_policy
from sandbox_core.policy.commands import propose_command
from sandbox_core.policy.decide import decide
from sandbox_core.policy.model import Prefix
from sandbox_core.policy.types import Approval, Level
from sandbox_core.review.limits import may_review
from tests.support.commands import bare_policy, command, outcome


def listed(*texts):
    return tuple(Prefix(tuple(text.split()), "test") for text in texts)


POLICY = replace(
    bare_policy(escalated=["git", "terraform"], approval=Approval.ON_REQUEST),
    denied_prefixes=listed("git push --force", "rm -rf"),
    ask_prefixes=listed("terraform apply", "git push"),
)


@pytest.mark.parametrize(
    "line",
    [
        "git push --force",
        "git push origin main --force",
        "git -C app -c a=b push --force",
        "git 'push' \"--force\"",
        "git push \\\n --force",
        "git push 2>/dev/null --force",
        "make && GIT_TRACE=1 /usr/bin/git push --force > log 2>&1",
        "sudo -u me env A=1 timeout 5 git push --force",
        'for r in a b; do git push "$r" --force; done',
        "echo $(git push --force) née",
        "bash -euc 'cd a; sh -c \"git push --force\"'",
        "eval git push --force",
        "cat <<END >notes\nit's text\nEND\ngit push --force",
        "bash <<'END'\ngit push --force\nEND",
        "if true; then git push --force",
        "true;" * 2000 + "git push --force",
        "terraform apply; git push --force",
        "rm -fr build",
        "find . | xargs rm -r -f",
    ],
    ids=lambda line: line[-50:],
)
def test_a_denied_command_is_found(line):
    assert outcome(POLICY, line) == "deny"


@pytest.mark.parametrize(
    "line",
    [
        'git commit -m "git push --force"',
        "echo git push --force",
        "ls # git push --force",
        "cat >notes <<'END'\ngit push --force\nEND",
        "git stash push --force",
        "terraform plan -out=apply",
        "for f in *; do echo $f > out; done",
        "rm -r build",
        "",
    ],
)
def test_other_commands_are_left_alone(line):
    assert outcome(POLICY, line) == "allow"


@pytest.mark.parametrize("level", Level)
@pytest.mark.parametrize("approval", Approval)
@pytest.mark.parametrize("escalated", [False, True])
def test_they_apply_under_every_policy_and_beat_an_approved_prefix(level, approval, escalated):
    policy = replace(POLICY, level=level, approval=approval)
    asks = "deny" if approval is Approval.NEVER else "ask"
    assert outcome(policy, "git push --force", escalated=escalated) == "deny"
    assert outcome(policy, "git push --force-with-lease", escalated=escalated) == asks
    assert outcome(policy, "terraform -chdir=a apply", escalated=escalated) == asks


def test_only_the_user_answers_and_only_for_once():
    request = command("terraform apply")
    assert propose_command(replace(POLICY, prefixes=()), request).rule == ""
    assert not may_review(request, decide(POLICY, request))


@given(st.text("git push-force<'\"\\\n$(){};E\0é\udc80", max_size=60))
def test_no_text_hides_a_first_line(rest):
    assert outcome(POLICY, f"git push --force\n{rest}") == "deny"


def test_a_project_needs_no_trust_to_add_them(world):
    world.write(
        ".pi/sandbox.json", '{"deniedPrefixes": [" git  push "], "askPrefixes": [["make", "deploy"]]}'
    )
    policy = load_policy(world.project)
    assert (outcome(policy, "git push"), outcome(policy, "make deploy")) == ("deny", "ask")
