"""Decisions about whole command lines: whether one may start, and whether it may leave the sandbox.

A line passes only if all of it is understood and every stage is covered. In the sandbox, a stage is
covered by any approved prefix, or by being read-only. Outside it, only a prefix approved for
escalating counts, and the other stages may do no more than filter that command's output.
"""

import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from .model import Policy, Prefix
from .patterns import within
from .shell import prefixes
from .shell.read_only import is_filter, is_read_only
from .shell.words import NotUnderstood, Stage
from .text import shortened
from .types import BUILT_IN, SESSION, Approval, Decision, Ground, Level, Outcome, Proposal, Request

MAX_SHELLS = 3

_OUTSIDE = "It would run outside the sandbox, with all of your access"


@dataclass
class _Coverage:
    used: list[Prefix] = field(default_factory=list)
    uncovered: list[Stage] = field(default_factory=list)


def decide_command(policy: Policy, request: Request) -> Decision:
    source = policy.source_of("approvalPolicy")
    if request.escalated and policy.ceiling is not Level.YOLO:
        rule = f"PI_SANDBOX_LEVEL={policy.ceiling}"
        reason = f"No command may leave the sandbox under the ceiling {rule}."
        return Decision(Outcome.DENY, rule, "environment", reason, Ground.LEVEL)
    if not request.escalated and policy.approval is not Approval.UNTRUSTED:
        reason = f"Under {policy.approval}, any command may start in the sandbox."
        return Decision(Outcome.ALLOW, None, source, reason, Ground.DEFAULT)

    def ask(why: str) -> Decision:
        lead = _OUTSIDE if request.escalated else "The approval policy is untrusted"
        return Decision(Outcome.ASK, None, source, f"{lead}, and {why}.", Ground.DEFAULT)

    try:
        coverage = _coverage(policy, request)
    except NotUnderstood as construct:
        return ask(f"no prefix can approve a command that has {construct}")
    if coverage.uncovered:
        stage = f"`{shortened(str(coverage.uncovered[0]), 80)}`"
        lacks = "is not approved for that" if request.escalated else "is neither read-only nor approved"
        return ask(f"{stage} {lacks}")
    if coverage.used:
        rules = list(dict.fromkeys(shlex.join(prefix.words) for prefix in coverage.used))
        names = " and ".join(f"`{rule}`" for rule in rules)
        place = "outside" if request.escalated else "in"
        reason = f"{names} {'is' if len(rules) == 1 else 'are'} approved to run {place} the sandbox."
        return Decision(Outcome.ALLOW, rules[0], coverage.used[0].source, reason, Ground.ALLOWED)
    if request.escalated:
        return ask("no prefix is approved for that")
    return Decision(Outcome.ALLOW, None, BUILT_IN, "The command is known to be read-only.", Ground.RUNTIME)


def decide_risky(policy: Policy, request: Request) -> Decision | None:
    """What `deniedPrefixes` and `askPrefixes` say of a line, if anything."""
    if not (policy.denied_prefixes or policy.ask_prefixes):
        return None
    from .shell.spotting import commands_in, is_instance

    commands = commands_in(request.target)
    for name, listed, outcome, ground in (
        ("deniedPrefixes", policy.denied_prefixes, Outcome.DENY, Ground.DENIED),
        ("askPrefixes", policy.ask_prefixes, Outcome.ASK, Ground.DEFAULT),
    ):
        for prefix in listed:
            if any(is_instance(words, prefix.words) for words in commands):
                rule = shlex.join(prefix.words)
                outside = f" {_OUTSIDE}." if request.escalated and outcome is Outcome.ASK else ""
                return Decision(outcome, rule, prefix.source, f"{name} has `{rule}`.{outside}", ground)
    return None


def propose_command(policy: Policy, request: Request, suggested: Sequence[str] | None = None) -> Proposal:
    """A prefix that would let the whole line pass. Its `rule` is empty if there is none.

    The agent's suggestion is taken only if it is one that Sandgate could have offered by itself.
    """
    if decide_risky(policy, request):
        return Proposal("", ())
    try:
        uncovered = _coverage(policy, request).uncovered
    except NotUnderstood:
        uncovered = []
    if not uncovered:
        return Proposal("", ())
    words = uncovered[0].fixed
    steps = [step for step in prefixes.candidates(words) if all(s.starts_with(step) for s in uncovered)]
    if not steps:
        return Proposal("", ())
    liked = (tuple(suggested or ()), prefixes.usual(words, request.escalated))
    chosen = next((step for step in liked if step in steps), steps[0])
    return Proposal(shlex.join(chosen), tuple(map(shlex.join, steps)))


def command_covers(policy: Policy, rule: str, request: Request) -> bool:
    """Whether the whole line would pass once `rule` is approved too."""
    added = Prefix(_words(rule), SESSION, request.escalated)
    try:
        coverage = _coverage(policy, request, added)
    except NotUnderstood:
        return False
    covered = not coverage.uncovered and any(prefix is added for prefix in coverage.used)
    return covered and not decide_risky(policy, request)


def command_warning(rule: str) -> str | None:
    words = _words(rule)
    if words and prefixes.shortest_narrow(words) is None:
        return f"What follows `{shlex.join(words)}` can make it run anything, so this approves every command."
    return None


def _words(rule: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(rule))
    except ValueError:
        return ()


def _coverage(policy: Policy, request: Request, *added: Prefix) -> _Coverage:
    # Only `untrusted` and escalation need the parser, so most sessions never load it.
    from .shell.parser import parse

    approved = [prefix for prefix in (*added, *policy.prefixes) if prefix.escalated or not request.escalated]
    coverage = _Coverage()

    def cover(line: str, shells: int) -> None:
        for stage in parse(line):
            if prefix := next((prefix for prefix in approved if stage.starts_with(prefix.words)), None):
                coverage.used.append(prefix)
            elif (script := _inline_script(stage)) is not None:
                if shells == MAX_SHELLS:
                    raise NotUnderstood(f"more than {MAX_SHELLS} shells inside one another")
                cover(script, shells + 1)
            elif not _needs_no_prefix(policy, stage, request.escalated):
                coverage.uncovered.append(stage)

    cover(request.target, 0)
    return coverage


def _inline_script(stage: Stage) -> str | None:
    """The script of `sh -c SCRIPT`, which is judged in the shell's place."""
    if stage.program in ("sh", "bash") and len(stage.words) == len(stage.fixed) == 3:
        _, option, script = stage.fixed
        if option in ("-c", "-lc") and not script.startswith(("-", "+")):
            return script
    return None


def _needs_no_prefix(policy: Policy, stage: Stage, escalated: bool) -> bool:
    if not escalated:
        return is_read_only(stage)
    return (stage.piped and is_filter(stage)) or _stays_in_project(policy, stage)


def _stays_in_project(policy: Policy, stage: Stage) -> bool:
    """Agents start most commands with `cd`, to the project or a folder in it."""
    if stage.fixed[:1] != ("cd",) or not len(stage.words) == len(stage.fixed) == 2:
        return False
    folder = stage.fixed[1]
    if folder.startswith("-") or ".." in folder.split("/"):
        return False
    return within(posixpath.join(policy.project, folder), policy.project)
