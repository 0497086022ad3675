"""The small file that pi loads. It says where Python and the bridge are, so no sandbox may write it.

The bridge itself stays in the package, so that an upgrade reaches every pi.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from ...config.flag_table import FLAGS
from ...errors import SaveError
from ...locations import Locations, make_private_folder
from .catalog import BASH_PARAMETERS, COMMANDS

_MARK = "// Sandgate's loader for pi, format "

_LOADER = """\
{mark}1. `sandgate setup pi` writes it, and `--remove` takes it away.
const setup = {setup};

export default async function (pi) {{
  try {{
    await (await import(setup.bridge)).default(pi, setup);
  }} catch (error) {{
    // Without this, pi would go on with its own tools and no sandbox.
    const reason =
      `Sandgate's bridge did not load (${{error.message.split("\\n")[0]}}), so nothing runs. ` +
      `Run \\`sandgate setup pi\\` again, or delete ${{setup.loader}} to use pi without a sandbox.`;
    pi.on("session_start", (_, ctx) => ctx.ui.notify(reason, "error"));
    pi.on("tool_call", () => ({{ block: true, reason }}));
    pi.on("user_bash", () => ({{ operations: {{ exec: () => Promise.reject(new Error(reason)) }} }}));
  }}
}}
"""
# pi loads a folder's extensions by name, so some come before the loader.
_HERALD_NAME = "00-sandgate-declare.js"
_HERALD = f"""\
{_MARK}1. It lets other extensions declare their tools as they load.
const declared = (globalThis[Symbol.for("sandgate.declared.1")] ??= new Map());
globalThis.declareSandboxTool = (name, {{ capabilities }}) => void declared.set(name, [...capabilities]);

export default function () {{}}
"""


def installed_path(locations: Locations) -> Path:
    return Path(locations.agent_dir, "extensions", "sandgate.js")


def is_installed(locations: Locations) -> bool:
    return _text(installed_path(locations)).startswith(_MARK)


def install(locations: Locations) -> Path:
    """Put the loader where every pi of this user finds it."""
    path = installed_path(locations)
    _require_ours(path)
    for name in ("index.ts", "index.js"):
        if (path.parent / name).exists():
            raise SaveError(
                f"pi loads only {path.parent / name} from that folder, so it would not load Sandgate. "
                "Move that extension into a folder of its own, and try again."
            )
    _require_ours(herald := path.with_name(_HERALD_NAME))
    _write(herald, _HERALD)
    return _write(path, _source(path))


def uninstall(locations: Locations) -> bool:
    path = installed_path(locations)
    if not os.path.lexists(path):
        return False
    _require_ours(path)
    path.unlink()
    if _text(herald := path.with_name(_HERALD_NAME)).startswith(_MARK):
        herald.unlink()
    return True


def for_one_run(locations: Locations) -> Path:
    """The file to pass to `pi -e`. pi loads a path once, so the installed one is used if it is there."""
    path = installed_path(locations)
    if is_installed(locations) and (_text(path) == _source(path) or os.access(path.parent, os.W_OK)):
        return _write(path, _source(path))
    make_private_folder(locations.state_dir)
    path = Path(locations.state_dir, "pi", "sandgate.js")
    return _write(path, _source(path))


def _require_ours(path: Path) -> None:
    if os.path.lexists(path) and not _text(path).startswith(_MARK):
        raise SaveError(f"{path} was not written by Sandgate, so it was left alone. Move it and try again.")


def _source(path: Path) -> str:
    setup = {
        "python": sys.executable,
        "bridge": str(Path(__file__).with_name("bridge") / "extension.js"),
        "loader": str(path),
        "flags": [
            {"name": flag.name.removeprefix("--"), "description": flag.help, "takes_value": flag.takes_value}
            for flag in FLAGS
        ],
        "commands": [{"name": name, "description": text} for name, text in COMMANDS.items()],
        "parameters": {"bash": BASH_PARAMETERS},
    }
    return _LOADER.format(mark=_MARK, setup=json.dumps(setup, indent=2))


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _write(path: Path, source: str) -> Path:
    if _text(path) == source:
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A pi that starts meanwhile must see all of one version. It skips names that start with a dot.
        with tempfile.TemporaryDirectory(prefix=".sandgate-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_text(source)
            draft.replace(path)
    except OSError as error:
        raise SaveError(f"Cannot write {path}: {error.strerror}. Fix that and try again.") from None
    return path
