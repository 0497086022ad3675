"""`sandgate publish`: let the host reach a server in the sandbox."""

from sandbox_core.errors import UsageError
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.requests import Publish

from ..arguments import locations_of
from ..output import Output
from ..syntax import parse


def main(args: list[str]) -> int:
    options = parse("publish", args)
    text = options.port.strip()
    if not (text.isdecimal() and len(text) <= 5 and 0 < int(text) < 65536):
        raise UsageError(f"A port is a number from 1 to 65535, such as 3000. {options.port!r} is not that.")
    with Client.connect(locations_of(options), "cli", name="sandgate") as client:
        report = client.ask(Publish(port=int(text), published=not options.withdraw))
    Output().field("✓ ", report.message, label_style="green")
    return 0
