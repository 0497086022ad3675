"""`sandgate config migrate`: show what would be folded into sandbox.json, then do it."""

import difflib
import sys

from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.config.edit.migrate import Migration, plan
from sandbox_core.locations import Locations
from sandbox_core.policy.types import Scope

from ...text import from_home
from ..output import Output
from .config_edit import confirm


def migrate(locations: Locations, *, confirmed: bool, dry_run: bool) -> int:
    editor, output = ConfigEditor(locations), Output()
    migrations = [found for scope in (Scope.GLOBAL, Scope.PROJECT) if (found := plan(editor, scope))]
    if not migrations:
        output.field("", "There is nothing to migrate: no other tool's file sets anything here.")
        return 0
    pending = [migration for migration in migrations if migration.changes]
    for migration in pending:
        _print_diff(output, migration, locations.home)
    for migration in migrations:
        for sentence in migration.left_behind:
            output.field("warning  ", sentence, label_style="yellow")
    if pending and not dry_run and not confirmed and sys.stdin.isatty():
        confirmed = confirm("Save these changes?", default=False)
    if pending and (dry_run or not confirmed):
        output.field("", "Nothing was saved. `sandgate config migrate --yes` saves it.")
        return 0 if dry_run else 1
    for migration in pending:
        migration.apply(editor)
        output.line(f"Saved {from_home(migration.path, locations.home)}.")
    output.field("", "sandbox.json has what these files set. They are still read until you delete them:")
    for migration in migrations:
        for path in migration.originals:
            output.line(f"  {from_home(path, locations.home)}")
    if any(migration.left_behind for migration in migrations):
        output.field("", "Before you delete one, see the warnings above: another extension may use it.")
    return 0


def _print_diff(output: Output, migration: Migration, home: str) -> None:
    path = from_home(migration.path, home)
    before, after = (migration.before or "").splitlines(), migration.after.splitlines()
    output.diff(difflib.unified_diff(before, after, path, path, lineterm=""))
