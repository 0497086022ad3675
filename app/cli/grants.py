"""What `sandgate allow` and `sandgate revoke` share. Both go through the session, which logs the change."""

from sandbox_core.errors import UsageError
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.requests import RuleChange

from .arguments import locations_of
from .output import Output
from .syntax import parse


def change_grant(name: str, change: type[RuleChange], args: list[str]) -> int:
    options = parse(name, args)
    if options.scope is None:
        raise UsageError("Say for how long, with --scope session, --scope project or --scope global.")
    if options.escalated and options.action != "command":
        raise UsageError("Only a command can be --escalated.")
    with Client.connect(locations_of(options), "cli", name="sandgate") as client:
        asked = change(
            action=options.action, rule=options.rule, scope=options.scope, escalated=options.escalated
        )
        Output().field("✓ ", client.ask(asked).message, label_style="green")
    return 0
