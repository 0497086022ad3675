"""Argument parsing that the subcommands share. `run` has its own, because argparse is slow to import."""

import argparse
from typing import NoReturn

from sandbox_core.errors import UsageError
from sandbox_core.locations import Locations

from .catalog import SUMMARIES


class Parser(argparse.ArgumentParser):
    """Takes `--project`, and raises UsageError in place of exiting."""

    def __init__(self, name: str, epilog: str | None = None, usage: str | None = None) -> None:
        super().__init__(
            prog=f"sandgate {name}",
            usage=usage,
            description=SUMMARIES[name] + ".",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.add_argument(
            "--project", metavar="DIR", default=".", help="the project (default: the current folder)"
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def locations_of(options: argparse.Namespace) -> Locations:
    locations = Locations(options.project)
    locations.require_project()
    return locations
