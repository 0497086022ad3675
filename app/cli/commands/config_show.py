"""`sandgate config show`: the merged config, with the source of each value."""

from typing import Any

from sandbox_core.config.flags import Options
from sandbox_core.config.jsonc.parser import dotted
from sandbox_core.config.jsonc.text import shown
from sandbox_core.config.resolve.file_rules import is_dot
from sandbox_core.config.schema.layers import ALLOW_READ, ALLOW_WRITE, Merged, default_values, whole
from sandbox_core.config.store import ConfigStore
from sandbox_core.policy.model import Policy
from sandbox_core.policy.types import DEFAULT, FLAG

from ...text import from_home, width
from ..output import Output

_WIDEST_COLUMN = 52
_START_FULL = [
    dotted(key) for key, default in default_values().items() if isinstance(default, list) and default
]


def show(store: ConfigStore, options: Options, *, as_json: bool) -> int:
    policy = store.policy(options)
    report = {
        "files": [
            {"path": file.path, "scope": file.scope, "dialect": file.dialect}
            for file in store.files
            if file.exists
        ],
        "sandbox": policy.sandbox_name,
        "locked": policy.locked,
        "settings": _settings(store.merged(options), options, named=policy.sandbox_name is not None),
        "untrusted": (store.untrusted() or ([], ""))[0],
        "warnings": list(policy.warnings),
    }
    if as_json:
        Output().json(report, indent=2)
    else:
        _print(Output(), report, policy)
    return 0


def _settings(merged: Merged, options: Options, *, named: bool) -> dict[str, Any]:
    """By dotted key: a value with its source, or for a list, each entry with its source."""
    settings: dict[str, Any] = {}
    for key, default in {**default_values(), **dict.fromkeys(merged.scalars)}.items():
        if isinstance(default, list):
            idle_dot = named and key in (ALLOW_READ, ALLOW_WRITE)
            entries = (entry for entry in merged.entries(key) if not (idle_dot and is_dot(entry.text)))
            settings[dotted(key)] = [{"value": entry.text, "source": entry.source} for entry in entries]
        else:
            settings[dotted(key)] = {
                "value": whole(merged.scalars.get(key, default)),
                "source": merged.sources.get(key, DEFAULT),
            }
    settings["filesystem.allowWrite"] += [{"value": folder, "source": FLAG} for folder in options.add_dirs]
    return settings


def _print(output: Output, report: dict[str, Any], policy: Policy) -> None:
    def short(source: str) -> str:
        inside = policy.project != policy.home and source.startswith(policy.project + "/")
        return source.removeprefix(policy.project + "/") if inside else from_home(source, policy.home)

    output.line(("Files", "bold"))
    for file in report["files"]:
        output.line(f"  {short(file['path'])}  ", (f"{file['scope']}, {file['dialect']}", "dim"))
    if not report["files"]:
        output.line(("  None, so the defaults apply.", "dim"))

    output.heading(
        "Settings" + (f" in the sandbox {shown(policy.sandbox_name)}" if policy.sandbox_name else "")
    )
    rows = [row for name, setting in report["settings"].items() for row in _rows(name, setting)]
    column = min(max(width(name + value) for name, value, _ in rows), _WIDEST_COLUMN, output.columns // 2)
    for name, value, source in rows:
        gap = " " * max(column - width(name + value), 0)
        is_default = source == DEFAULT
        output.line(("  " + name, "dim" if is_default else "cyan"), value, gap + "  ", (short(source), "dim"))

    for title, lines in (
        ("Locked", [policy.locked] if policy.locked else []),
        ("Waiting for `sandgate trust`", report["untrusted"]),
        ("Warnings", report["warnings"]),
    ):
        if lines:
            output.heading(title)
            for line in lines:
                output.field("  - ", line, "yellow")


def _rows(name: str, setting: Any) -> list[tuple[str, str, str]]:
    if isinstance(setting, list):
        entries = [("", f"  {shown(entry['value'])}", entry["source"]) for entry in setting]
        return (
            [(name, "", ""), *entries] if entries else [(name, " []", "" if name in _START_FULL else DEFAULT)]
        )
    value, source = setting["value"], setting["source"]
    if name.startswith(("sandboxes.", "bySandbox.")):
        parts = [
            *value.get("projects", ()),
            *({key: part} for key, part in value.items() if key != "projects"),
        ]
        return [(name, "", source), *(("", f"  {shown(part)}", "") for part in parts)]
    return [(name, f" {shown(value)}", source)]
