"""`sandgate check`: one decision, explained."""

import os

from sandbox_core.errors import UsageError
from sandbox_core.locations import Locations
from sandbox_core.policy.text import visible
from sandbox_core.protocol.replies import Explanation
from sandbox_core.protocol.requests import Explain
from sandbox_core.wording.decisions import allow_command

from ...text import from_home
from ..arguments import locations_of
from ..folders import working_folder
from ..output import OUTCOME_STYLES, Output
from ..state import attached
from ..syntax import parse

_STATUSES = {"allow": 0, "deny": 1, "ask": 3}


def main(args: list[str]) -> int:
    options = parse("check", args)
    locations = locations_of(options)
    action, target, escalated = options.action, options.target, options.escalated
    if escalated and action != "command":
        raise UsageError("Only a command can be --escalated.")
    if action in ("read", "write") and target.strip():
        target = os.path.join(working_folder(locations), os.path.expanduser(target))
    result = _decide(locations, options.flags, Explain(action=action, target=target, escalated=escalated))

    output = Output()
    if options.json:
        output.json(result.model_dump(include={"decision", "rule", "source", "reason"}))
        return _STATUSES[result.decision]
    output.line(
        (f"{result.decision:<8}", "bold " + OUTCOME_STYLES[result.decision]),
        f"{action} ",
        (from_home(result.target, locations.home), "bold"),
        " outside the sandbox" if escalated else "",
    )
    output.field("why     ", visible(result.reason))
    if result.rule:
        output.field("rule    ", visible(result.rule), "cyan")
    output.field("source  ", visible(from_home(result.source, locations.home)))
    if result.proposal:
        words = ["--escalated"] if escalated else []
        words += ["--project", locations.project] if options.project != "." else []
        output.line(("grant   ", "dim"), allow_command(action, result.proposal, words))
    return _STATUSES[result.decision]


def _decide(locations: Locations, flags: list[str], asked: Explain) -> Explanation:
    if client := attached(locations, flags):
        with client:
            return client.ask(asked)
    from sandbox_core.session import offline

    return offline.check(locations, flags, asked)
