"""The session's state in words: for the footer, the status screen and a first notice."""

from itertools import groupby

from ...policy.types import Level
from ...protocol.replies import RuleInfo, Status
from ...wording.settings import network_in_force
from . import loader
from .context import PiContext
from .screens import Notice, Text, Tone, paragraph

MOST_RULES_SHOWN = 500


def state_line(status: Status) -> Text:
    if status.state == "broken":
        return Text("✗ sandbox broken: nothing runs", "error")
    if status.state == "locked":
        return Text("✗ sandbox locked: nothing runs", "error")
    if status.state == "off" or status.level is Level.YOLO:
        return Text("○ sandbox off" + (" (yolo)" if status.enabled else ""), "warning")
    if status.backend and status.backend.problem:
        return Text("✗ sandbox unavailable: commands do not run", "error")
    parts = [f"● sandbox {status.sandbox or 'on'}"]
    if status.untrusted:
        parts.append("changes wait for /sandbox trust")
    if status.backend and status.backend.in_container:
        parts.append(status.backend.name)
    if status.backend and not status.backend.shows_project:
        parts.append("project not mounted")
    elif status.level is Level.READ:
        parts.append("read-only")
    else:
        parts.append(f"{status.write_paths} write path{'' if status.write_paths == 1 else 's'}")
    if status.open_home:
        return Text(" · ".join([*parts, "YOUR HOME FOLDER IS OPEN"]), "error")
    if status.problem:
        return Text(" · ".join([*parts, "config error"]), "warning")
    return Text(" · ".join(parts), "warning" if status.untrusted else "success")


def footer(status: Status) -> Text | None:
    line = state_line(status)
    return line if status.status_line or line.tone == "error" else None


def troubles(status: Status) -> list[str]:
    found = [status.problem and status.problem.message, status.locked]
    if status.state == "on" and status.backend:
        found.append(status.backend.problem)
    return [trouble for trouble in found if trouble]


def first_notice(status: Status) -> Notice | None:
    if found := troubles(status):
        return Notice("Sandgate: " + "\n".join(found), "error")
    if status.open_home:
        return Notice(f"Sandgate: {status.open_home}", "error")
    if status.untrusted:
        return Notice(
            "This project's sandbox config asks for more access, which waits for you. See /sandbox trust.",
            "warning",
        )
    return None


def summary(status: Status) -> list[Text]:
    ceiling = (
        "" if status.ceiling is Level.YOLO else f", at most {status.ceiling.long_name} (PI_SANDBOX_LEVEL)"
    )
    lines = [state_line(status)]
    lines += [line for trouble in troubles(status) for line in paragraph(trouble, "error")]
    lines.append(row("Level", status.level.long_name + ceiling))
    lines.append(row("Approval", f"{status.approval}, reviewed by {status.reviewer}"))
    lines.append(row("Network", network_in_force(status)))
    if backend := status.backend:
        lines.append(row("Backend", backend.name + (" (auto)" if backend.automatic else "")))
        lines += [row(f"  {label}", value) for label, value in backend.details.items()]
    return lines


def full_status(context: PiContext) -> list[Text]:
    status = context.status()
    covered = loader.is_installed(context.locations)
    lines = summary(status)
    lines += [
        row("! commands", "in the sandbox" if status.sandbox_user_shell else "outside the sandbox"),
        row("Subagents", "in the sandbox" if covered else "not covered until you run `sandgate setup pi`"),
        row("Project", context.short(status.project)),
        row("Temp folder", status.private_temp),
        row("Audit log", context.short(status.audit_log)),
    ]
    weaknesses = status.backend.weaknesses if status.backend else []
    lines += section("Warnings", [*status.warnings, *weaknesses], "warning")
    waiting = status.untrusted.changes if status.untrusted else []
    lines += section("Waiting for /sandbox trust", waiting, "warning")
    files = [file for file in status.config_files if file.exists or file.dialect == "sandgate"]
    lines += section(
        "Config files",
        [context.short(file.path) + ("" if file.exists else "  (not there yet)") for file in files],
    )
    for name, rules in groupby(status.rules, key=lambda rule: rule.list):
        lines += section(name, [rule_line(context, rule) for rule in rules])
    runtime = [
        f"{note or 'other'}: {', '.join(rule.text for rule in rules)}"
        for note, rules in groupby(status.runtime, key=lambda rule: rule.note)
    ]
    return lines + section("Runtime access for commands", runtime, "muted")


def rule_line(context: PiContext, rule: RuleInfo) -> str:
    return f"{rule.text}  ({rule.scope or context.short(rule.source)})"


def row(label: str, value: object) -> Text:
    return Text(f"{label:<11}  {value}")


def section(title: str, entries: list[str], tone: Tone = "text") -> list[Text]:
    if not entries:
        return []
    lines = [
        Text(""),
        Text(title, "accent"),
        *(Text(f"  {entry}", tone) for entry in entries[:MOST_RULES_SHOWN]),
    ]
    if len(entries) > MOST_RULES_SHOWN:
        lines.append(Text(f"  and {len(entries) - MOST_RULES_SHOWN:,} more: see `sandgate status`", "muted"))
    return lines
