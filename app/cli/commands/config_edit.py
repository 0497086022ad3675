"""`sandgate config edit`: the user's editor on a draft, which replaces the file only once it is valid."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile

from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.config.edit.transaction import read_text
from sandbox_core.config.store import ConfigStore
from sandbox_core.errors import ConfigError, SandgateError, SaveError, UsageError
from sandbox_core.locations import Locations
from sandbox_core.policy.types import Scope

from ...text import from_home
from ..output import Output, complain

_TEMPLATE = """\
// `sandgate config show` lists every key. A list replaces its default, so keep "." in it.
{
  // "filesystem": { "allowRead": [".", "~/reference"], "denyWrite": [".env", "*.pem"] },
  // "network": { "allowedDomains": ["example.com"] },
}
"""


def edit(locations: Locations, scope: Scope) -> int:
    editor, output = ConfigEditor(locations), Output()
    command = _editor_command(locations)
    before = editor.read_raw(scope)
    offered = _TEMPLATE if before is None else before
    draft = _draft(locations, offered)
    try:
        text = _edited(command, draft, editor, scope, offered)
        if text != offered:
            editor.write_raw(scope, text, before)
    except SandgateError as error:
        raise SaveError(f"{error.message}\nNothing was saved. Your text is in {draft}.") from None
    os.unlink(draft)
    path = from_home(editor.path(scope), locations.home)
    output.line(f"{path} is unchanged." if text == offered else f"Saved {path}.")
    for warning in editor.check_raw(scope, text) if text != offered else ():
        output.field("warning  ", warning, label_style="yellow")
    if ConfigStore(locations).untrusted():
        output.field(
            "", "Some of the project's settings wait for your trust. Run `sandgate trust`.", "yellow"
        )
    return 0


def confirm(question: str, *, default: bool) -> bool:
    try:
        answer = input(f"{question} [{'Y/n' if default else 'y/N'}] ").strip().lower()
    except EOFError:
        return False
    return answer in ("y", "yes") if answer else default


def _edited(command: list[str], draft: str, editor: ConfigEditor, scope: Scope, offered: str) -> str:
    while True:
        if status := subprocess.run([*command, draft], check=False).returncode:
            raise UsageError(f"{command[0]} ended with status {status}.")
        try:
            text = read_text(draft)[0] or ""
            if text != offered:
                editor.check_raw(scope, text)
        except ConfigError as error:
            if not sys.stdin.isatty():
                raise
            complain(error.message)
            if not confirm("Edit it again?", default=True):
                raise UsageError("The config is not valid.") from None
        else:
            return text


def _editor_command(locations: Locations) -> list[str]:
    chosen = locations.environ.get("VISUAL") or locations.environ.get("EDITOR")
    try:
        command = shlex.split(chosen or "") or [next(filter(shutil.which, ("nano", "vi")), "vi")]
    except ValueError:
        raise UsageError(f"The editor command {chosen!r} has a quote that is never closed.") from None
    if not shutil.which(command[0]):
        raise UsageError(f"The editor {command[0]} is not installed. Set EDITOR to one that is.")
    return command


def _draft(locations: Locations, text: str) -> str:
    """In the state folder, where no sandboxed command can change it while it is open."""
    os.makedirs(locations.state_dir, mode=0o700, exist_ok=True)
    descriptor, path = tempfile.mkstemp(prefix="sandbox-", suffix=".jsonc", dir=locations.state_dir)
    with open(descriptor, "wb") as file:
        file.write(text.encode())
    return path
