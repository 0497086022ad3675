import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox_core.policy.decide import decide
from sandbox_core.policy.shell.parser import MAX_LENGTH, MAX_NESTING, MAX_STAGES
from sandbox_core.policy.types import Approval, Level
from tests.support.commands import bare_policy, command, outcome

CARGO = bare_policy(plain=["cargo test"])
CARGO_OUTSIDE = bare_policy(escalated=["cargo test"], approval=Approval.ON_REQUEST)
BOTH_PLACES = pytest.mark.parametrize("policy, escalated", [(CARGO, False), (CARGO_OUTSIDE, True)])


@pytest.mark.parametrize(
    "approval, new, read_only, escalating",
    [
        ("on-request", "allow", "allow", "ask"),
        ("on-failure", "allow", "allow", "ask"),
        ("untrusted", "ask", "allow", "ask"),
        ("never", "allow", "allow", "deny"),
    ],
)
def test_approval_policies(approval, new, read_only, escalating):
    policy = bare_policy(approval=Approval(approval))
    assert outcome(policy, "make") == new
    assert outcome(policy, "ls") == read_only
    assert outcome(policy, "ls", escalated=True) == escalating


@BOTH_PLACES
@pytest.mark.parametrize(
    "line",
    [
        "cargo test",
        "cargo test 2>&1 | tail",
        "cargo test --all -- --nocapture |& grep -v ok | head -n 20",
        "cargo test >/dev/null 2>&1",
        "cargo 'test' \"näme 日本\" a\\ b",
        "cargo test \\\n  --all # why\ncargo test",
        "cd crates/a && cargo test",
        "cd /home/u/project && (cargo test; cargo test) | sed -n '1,5p'",
        "sh -c 'cargo test | wc -l'",
        'bash -lc "cargo test"',
    ],
)
def test_an_approved_prefix_is_silent(policy, escalated, line):
    decision = decide(policy, command(line, escalated))
    assert (decision.outcome, decision.rule, decision.source) == ("allow", "cargo test", "test")


@BOTH_PLACES
@pytest.mark.parametrize(
    "line",
    [
        "cargo test && touch x",
        "cargo test & touch x",
        "cargo test\ntouch x",
        "cargo test\n\\\ntouch x",
        "cargo test\rtouch x",
        "cargo test a#b; touch x",
        "cargo test \\ #; touch x",
        "cargo test # c \\\ntouch x",
        "cargo test &>/dev/null touch x",
        "cargo test | tee x",
        "cargo test | sort -o x",
        "cargo test | sed 'w x'",
        "cargo testing",
        "cargo test\\\ning",
        "cargo",
        "./cargo test",
        "cargo tes?",
        "sh -c 'cargo test; touch x'",
        "sh -c 'cargo test' > x",
        "sh -c '\"$@\"' cargo test",
    ],
)
def test_anything_more_asks(policy, escalated, line):
    assert outcome(policy, line, escalated) == "ask"


@pytest.mark.parametrize(
    "line, why",
    [
        ("cargo test $(touch x)", "a command substitution"),
        ('cargo test "`touch x`"', "a command substitution"),
        ("cargo test <(touch x)", "a process substitution"),
        ("cargo test $FLAGS", "a variable"),
        ("cargo test > out", "a redirect"),
        ("cargo test >& out", "a redirect"),
        ("cargo test < /dev/tcp/example.com/80", "a redirect"),
        ("cargo test <<X\n$(touch x)\nX", "a here-document"),
        ("RUSTC=./x cargo test", "an assignment"),
        ("export PATH=.; cargo test", "an assignment"),
        ("cargo() { touch x; }; cargo test", "a function"),
        ("for a in b; do cargo test; done", "a loop"),
        ("cargo test 'open", "a syntax error"),
        ("cargo test \0", "a control character"),
        ("cargo test " + "a" * MAX_LENGTH, "characters"),
        ("cargo test;" * (MAX_STAGES + 1), "commands"),
        ("( " * (MAX_NESTING + 1) + "cargo test" + " )" * (MAX_NESTING + 1), "nesting"),
        ("( " * 4000 + "cargo test" + " )" * 4000, "operators and brackets"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_understood_asks_and_says_why(line, why):
    decision = decide(CARGO, command(line))
    assert decision.outcome == "ask"
    assert why in decision.reason


def test_a_long_list_within_the_limit_passes():
    assert outcome(CARGO, " && ".join(["cargo test"] * MAX_STAGES)) == "allow"


def test_a_plain_prefix_does_not_escalate_but_an_escalated_one_runs():
    assert outcome(CARGO, "cargo test", escalated=True) == "ask"
    assert outcome(bare_policy(escalated=["cargo test"]), "cargo test") == "allow"


@pytest.mark.parametrize(
    "rest",
    [
        "| cat /etc/shadow",
        "| tail -n 1 /etc/shadow",
        "| grep x /etc/shadow",
        "| grep -e x /etc/shadow",
        "| grep -f /etc/shadow",
        "| grep -r x",
        "| grep *",
        "| sort --files0-from=-",
        "| sed 'r /etc/shadow'",
        "| uniq - out",
        "| ls",
        "; cat",
        "&& ls ~/.ssh",
        "&& cd /etc",
        "&& cd ../other",
        "&& cd",
    ],
)
def test_outside_the_sandbox_other_stages_may_only_filter(rest):
    assert outcome(CARGO_OUTSIDE, f"cargo test {rest}", escalated=True) == "ask"


@pytest.mark.parametrize("line", ["", "# nothing", "cd src", "cd src | tail"])
def test_nothing_escalates_without_a_prefix(line):
    assert outcome(CARGO_OUTSIDE, line, escalated=True) == "ask"


@pytest.mark.parametrize("ceiling", [Level.READ, Level.WRITE])
def test_a_ceiling_beats_an_escalated_prefix(ceiling):
    policy = bare_policy(escalated=["cargo test"], ceiling=ceiling, level=ceiling)
    decision = decide(policy, command("cargo test", escalated=True))
    assert decision.outcome == "deny"
    assert "PI_SANDBOX_LEVEL" in decision.reason


def test_never_honours_a_saved_escalation():
    assert outcome(bare_policy(escalated=["make"], approval=Approval.NEVER), "make", True) == "allow"


def test_the_parser_is_loaded_only_when_needed():
    code = (
        "import sys; from tests.support.commands import *;"
        "assert outcome(bare_policy(approval=Approval.ON_REQUEST), 'make') == 'allow';"
        "print('tree_sitter' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


JOINTS = [f"{{a}} {operator} {{b}}" for operator in (";", "&", "&&", "||", "|", "|&", "\n", "|\n", "# c\n")]
JOINTS += ["{a};{b}", "{a}&{b}", "{a}|{b}", "({a}); ({b})", "{{ {a}; {b}; }}", "{a} && ! {b}"]
JOINTS += ["{a} $({b})", '{a} "$({b})"', "{a} `{b}`", "{a} <({b})", "{a} > >({b})", "{a} ${{x:-$({b})}}"]
JOINTS += ["X=$({b}) {a}", "{a} <<E\n$({b})\nE\n", "{a} <<< $({b})", "if {a}; then {b}; fi"]


@settings(max_examples=400)
@given(
    approved=st.sampled_from(["cargo test", "cargo test -q 2>&1", "cargo test 'a;b'", "cargo test | tail"]),
    unapproved=st.sampled_from(["touch x", "rm -rf x", "cargo publish", "'touch' x", "sh", "tee x", "./ls"]),
    joints=st.lists(st.tuples(st.sampled_from(JOINTS), st.booleans()), min_size=1, max_size=3),
)
def test_joining_an_unapproved_command_never_passes(approved, unapproved, joints):
    line = unapproved
    for joint, first in joints:
        line = joint.format(a=line, b=approved) if first else joint.format(a=approved, b=line)
    assert outcome(CARGO, line) == "ask"
    assert outcome(CARGO_OUTSIDE, line, escalated=True) == "ask"


@given(st.text(st.characters(), max_size=40))
def test_any_text_gets_a_decision(text):
    assert outcome(CARGO, f"touch x {text}") == "ask"
