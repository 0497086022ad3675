"""`sandgate trust`: show what the project's config widens, and accept exactly that."""

import os

from sandbox_core.config.store import ConfigStore
from sandbox_core.policy.text import visible
from sandbox_core.protocol.requests import Trust

from ..arguments import locations_of
from ..confirmation import confirmed
from ..output import Output
from ..state import attached
from ..syntax import parse


def main(args: list[str]) -> int:
    options = parse("trust", args)
    locations = locations_of(options)
    store = ConfigStore(locations)
    if store.problem:
        raise store.problem
    output = Output()
    if (untrusted := store.untrusted()) is None:
        if unusable := store.unusable_records:
            return _start_afresh(store, unusable, options.yes)
        output.line("Nothing in this project's config is waiting for your trust.")
        return 0
    changes, digest = untrusted
    output.line(("This project's config asks for more than you have accepted:", "bold"))
    output.line()
    removals = set(store.removals())
    for change in changes:
        output.field("  - " if change in removals else "  + ", visible(change), label_style="yellow")
    output.line()
    if not (options.yes or confirmed(output, "Accept all of it?")):
        output.line("Nothing was accepted." + ("" if os.isatty(0) else " To accept it here, add --yes."))
        return 1
    if client := attached(locations, []):
        with client:
            client.ask(Trust(digest=digest))
    else:
        store.trust(digest)
    output.line(("✓ ", "green"), "Accepted. Whatever it adds later will ask again.")
    return 0


def _start_afresh(store: ConfigStore, unusable: list[str], yes: bool) -> int:
    output = Output()
    for problem in unusable:
        output.line(visible(problem))
    if not (yes or confirmed(output, "Replace it with an empty one?")):
        output.line("Nothing was changed." + ("" if os.isatty(0) else " To replace it here, add --yes."))
        return 1
    store.trust("")
    output.line(("✓ ", "green"), "Replaced.")
    return 0
