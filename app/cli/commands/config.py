"""`sandgate config`: show, edit, validate, describe and migrate the config files."""

import argparse
import os

from sandbox_core.config.flag_table import LEVELS, split_flags
from sandbox_core.config.flags import parse_flags
from sandbox_core.config.jsonc.parser import Document
from sandbox_core.config.jsonc.text import read_bytes
from sandbox_core.config.load.sources import PERMISSION, PLAYPEN, SANDGATE, ConfigFile, parse_bytes, to_layer
from sandbox_core.config.schema.models import SandboxFile
from sandbox_core.config.store import ConfigStore
from sandbox_core.errors import ConfigError, UsageError
from sandbox_core.locations import Locations
from sandbox_core.policy.types import Scope

from ...text import counted, from_home
from ..arguments import Parser, locations_of
from ..output import Output
from .config_edit import edit
from .config_migrate import migrate
from .config_show import show

_ACTIONS = """\
actions:
  show               Every setting that applies, with its source (the default).
                     Takes policy flags such as --sandbox r.
  edit               Open the project's sandbox.json in $VISUAL or $EDITOR.
                     It is saved only if it is valid.
  validate [FILE…]   Check this project's and the global files, or those named.
  schema             Print a JSON Schema for sandbox.json.
  migrate            Fold other tools' files into sandbox.json. Shows the diff first."""

# The one action that takes each option.
_OWNERS = {"files": "validate", "json": "show", "scope": "edit", "yes": "migrate", "dry_run": "migrate"}


def main(args: list[str]) -> int:
    flags, rest = split_flags(args)
    options = _parser().parse_intermixed_args(rest)
    for name, owner in _OWNERS.items():
        if getattr(options, name) and options.action != owner:
            what = "A file name" if name == "files" else "--" + name.replace("_", "-")
            raise UsageError(f"{what} goes with `sandgate config {owner}`, not with {options.action}.")
    if flags and options.action not in ("show", "validate"):
        raise UsageError(f"{flags[0]} goes with `sandgate config show`, not with {options.action}.")
    if options.action == "schema":
        return _schema()
    locations = locations_of(options)
    if options.action == "edit":
        return edit(locations, Scope(options.scope or Scope.PROJECT))
    if options.action == "migrate":
        return migrate(locations, confirmed=options.yes, dry_run=options.dry_run)
    if options.files:
        return _validate_files(options.files, locations)
    store = ConfigStore(locations)
    chosen = parse_flags(flags, locations.ceiling)
    if options.action == "show":
        return show(store, chosen, as_json=options.json)
    policy = store.policy(chosen)
    paths = [file.path for file in store.files if file.exists]
    return _report(paths, [*filter(None, [policy.locked]), *policy.warnings], locations)


def _parser() -> argparse.ArgumentParser:
    parser = Parser("config", epilog=_ACTIONS, usage="sandgate config [ACTION] [OPTION…]")
    actions = ("show", "edit", "validate", "schema", "migrate")
    parser.add_argument("action", nargs="?", default="show", choices=actions, help=argparse.SUPPRESS)
    parser.add_argument("files", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help="show: print JSON")
    parser.add_argument("--scope", choices=("project", "global"), help="edit: which file (default: project)")
    parser.add_argument(
        "--global", dest="scope", action="store_const", const="global", help="edit: --scope global"
    )
    parser.add_argument("--yes", "-y", action="store_true", help="migrate: save without asking")
    parser.add_argument("--dry-run", action="store_true", help="migrate: only show the diff")
    return parser


def _schema() -> int:
    schema = SandboxFile.model_json_schema()
    schema["$defs"]["Level"] = {"type": "string", "enum": list(LEVELS)}
    Output().json({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2)
    return 0


def _validate_files(paths: list[str], locations: Locations) -> int:
    warnings: list[str] = []
    for path in paths:
        content = read_bytes(path)
        if content is None:
            raise ConfigError("There is no such file.", path)
        document = parse_bytes(content, path)
        warnings += to_layer(_kind_of(document, locations), document, locations.home).warnings
    return _report(paths, warnings, locations)


def _kind_of(document: Document, locations: Locations) -> ConfigFile:
    """The dialect comes from the file's name, and the scope from its place or its keys."""
    path = os.path.abspath(document.path)
    dialect = {"permissions.json": PERMISSION, "config.jsonc": PLAYPEN}.get(os.path.basename(path), SANDGATE)
    in_project = "/.pi/" in path and not path.startswith(locations.agent_dir + "/")
    narrows = isinstance(document.value, dict) and "bySandbox" in document.value
    return ConfigFile(document.path, Scope.PROJECT if in_project or narrows else Scope.GLOBAL, dialect)


def _report(paths: list[str], warnings: list[str], locations: Locations) -> int:
    output = Output()
    for path in paths:
        output.line(("valid    ", "green"), from_home(path, locations.home))
    for warning in warnings:
        output.field("warning  ", warning, label_style="yellow")
    if not paths:
        output.field("", "There is no config file, so the defaults apply. `sandgate config edit` makes one.")
    elif warnings:
        output.line(f"The config is usable, with {counted(len(warnings), 'warning')}.")
    return 0
