"""`/permission`, `/permissions` and `/permissions-rules`. What they change is saved for the project."""

import re
import shlex
from collections.abc import Callable, Sequence

from ....config.flag_table import LEVELS
from ....errors import UsageError
from ....policy.types import FLAG, Action, Approval, Level, NetworkMode, Scope
from ....protocol.replies import RuleInfo
from ....protocol.requests import GrantRule, RevokeRule, Switch
from ..context import Key, PiContext
from ..reports import row, rule_line
from ..screens import Screen, Words, say

SUBCOMMANDS = {
    "auto-review": "let a model approve low-risk requests: [provider/model | off]",
    "user": "approve every request yourself",
    "sandbox": "read-only, workspace-write or danger-full-access",
    "approval": "untrusted, on-failure, on-request or never",
    "reviewer": "user or auto_review",
    "model": "the reviewer: provider/model, or clear for pi's active model",
    "add-dir": "more writable folders",
    "clear-add-dir": "remove the project's extra writable folders",
    "set": "key=value …",
}
RULES_SUBCOMMANDS = {
    "add": "approve a prefix for this project: [--outside] WORD…",
    "remove": "take a prefix back: NUMBER, or its words",
    "clear": "remove the project's and the session's prefixes",
}
REVIEWERS = ("user", "auto_review")

_ALLOW_WRITE = ("filesystem", "allowWrite")
_REVIEWER = ("review", "reviewer")
_MODEL = ("review", "model")


def _one_of(choices: Sequence[str]) -> Callable[[str], object]:
    def chosen(text: str) -> str:
        for choice in choices:
            if choice.replace("_", "-") == text.lower().replace("_", "-"):
                return choice
        raise ValueError(f"one of {', '.join(choices)}")

    return chosen


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ValueError("true or false")
    return text.lower() in ("true", "on", "yes", "1")


def _seconds(milliseconds: str) -> float:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", milliseconds):
        raise ValueError("a number of milliseconds")
    return int(milliseconds) / 1000


# pi-permission's keys, each with its place in sandbox.json and the way to read its value.
SETTINGS: dict[str, tuple[Key, Callable[[str], object]]] = {
    "sandbox_mode": (("level",), _one_of(LEVELS)),
    "approval_policy": (("approvalPolicy",), _one_of(list(Approval))),
    "approvals_reviewer": (_REVIEWER, _one_of(REVIEWERS)),
    "auto_review_model": (_MODEL, lambda text: None if text in ("", "clear") else text),
    "auto_review_timeout_ms": (("review", "timeoutSeconds"), _seconds),
    "network_access": (
        ("network", "mode"),
        lambda text: NetworkMode.OPEN if _switch(text) else NetworkMode.OFF,
    ),
    "allow_tmp_write": (("allowSystemTemp",), _switch),
    "status_line": (("statusLine",), _switch),
    "bubblewrap_command": (("bubblewrapCommand",), str),
}
_SHORT_NAMES = {
    "sandbox": "sandbox_mode",
    "approval": "approval_policy",
    "ask_for_approval": "approval_policy",
    "reviewer": "approvals_reviewer",
    "model": "auto_review_model",
    "network": "network_access",
    "tmp": "allow_tmp_write",
}


def permission(context: PiContext, words: Words) -> Screen:
    match words:
        case [] | ["show" | "status"]:
            return say(_settings(context))
        case ["user"] | ["auto-review", "off"]:
            return _set(context, ["reviewer=user"])
        case ["auto-review", *model] if len(model) < 2:
            preset = ["sandbox=w", "approval=on-request", "reviewer=auto_review"]
            return _set(context, [*preset, *(f"model={name}" for name in model)])
        case ["sandbox" | "approval" | "reviewer" | "model" as name, value]:
            return _set(context, [f"{name}={value}"])
        case ["add-dir", *folders] if folders:
            return _set(context, [f"add_dir={' '.join(folders)}"])
        case ["clear-add-dir"]:
            extra = [
                rule
                for rule in context.status().rules
                if (rule.action, rule.scope) == (Action.WRITE, Scope.PROJECT) and rule.text != "."
            ]
            return say(_revoke(context, extra) or "The project has no extra writable folders.")
        case ["set", *pairs] if pairs:
            return _set(context, pairs)
    usage = "\n".join(f"  /permission {name:<14} {about}" for name, about in SUBCOMMANDS.items())
    return say(f"/permission alone shows the settings. To save one for this project:\n{usage}", "warning")


def _set(context: PiContext, pairs: Words) -> Screen:
    """Nothing is saved unless every pair makes sense."""
    values: dict[Key, object] = {}
    folders: list[str] = []
    for pair in pairs:
        typed, equals, text = pair.partition("=")
        name = typed.replace("-", "_")
        name = _SHORT_NAMES.get(name, name)
        if not equals or name not in (*SETTINGS, "add_dir"):
            raise UsageError(f"{pair!r} is not key=value with one of {', '.join(SETTINGS)} or add_dir.")
        if name == "add_dir":
            folders += filter(None, map(str.strip, re.split("[,:]", text)))
            continue
        key, read = SETTINGS[name]
        try:
            values[key] = read(text)
        except ValueError as wanted:
            raise UsageError(f"{typed} takes {wanted}, not {text!r}.") from None
    level = Level(str(values["level",])) if ("level",) in values else None
    if level and context.policy.level is not level and context.options.level:
        # A flag or an earlier /sandbox outranks the file, and the user means this pi too.
        context.ask(Switch(level=level.capped(context.policy.ceiling)))
    saved = context.save(values) if values else ""
    notes = [
        context.ask(GrantRule(action=Action.WRITE, rule=folder, scope=Scope.PROJECT)).message
        for folder in folders
    ]
    policy = context.policy
    if level and policy.level is not level:
        notes.append(f"This pi stays at {policy.level.long_name}, because of PI_SANDBOX_LEVEL.")
    outranked = [
        ".".join(key) for key in values if key != ("level",) and policy.source_of(".".join(key)) == FLAG
    ]
    notes += [
        f"A flag sets {name} for this pi, so the saved value applies after a restart." for name in outranked
    ]
    return say("\n".join(filter(None, [saved, *notes, _settings(context)])))


def _settings(context: PiContext) -> str:
    policy = context.policy
    review = policy.review
    rows = [
        row("Sandbox", policy.level.long_name if policy.enabled else "off"),
        row("Approval", policy.approval),
        row("Reviewer", "auto_review" if review.automatic else "user"),
        row("Model", f"{review.model or 'the active one'}, within {review.timeout_seconds:g} s"),
        row("Network", policy.network.mode),
        row(
            "Writable", ", ".join(dict.fromkeys(rule.text for rule in policy.files.allow_write)) or "nothing"
        ),
        row("Prefixes", f"{len(policy.prefixes)} approved (/permissions-rules)"),
        row("Footer", "on" if policy.status_line else "off"),
    ]
    return "\n".join(line.text for line in rows)


def prefix_rules(context: PiContext, words: Words) -> Screen:
    rules = [rule for rule in context.status().rules if rule.action is Action.COMMAND]
    match words:
        case [] | ["list"]:
            lines = [
                f"{number}. {rule_line(context, rule)}" + (", outside the sandbox" if rule.escalated else "")
                for number, rule in enumerate(rules, 1)
            ]
            return say("\n".join(lines) or "No command prefixes are approved.")
        case ["add", *prefix] if prefix and prefix != ["--outside"]:
            outside = prefix[0] == "--outside"
            rule = shlex.join(prefix[outside:])
            return say(
                context.ask(
                    GrantRule(action=Action.COMMAND, rule=rule, scope=Scope.PROJECT, escalated=outside)
                ).message
            )
        case ["remove", *prefix] if prefix:
            named = [r for n, r in enumerate(rules, 1) if shlex.join(prefix) in (r.text, str(n))]
            if fixed := next((rule for rule in named if rule.scope is None), None):
                raise UsageError(f"That prefix is in {context.short(fixed.source)}. Remove it there.")
            if not named:
                raise UsageError(f"{shlex.join(prefix)} is not approved. /permissions-rules lists what is.")
            return say(_revoke(context, named))
        case ["clear"]:
            cleared = _revoke(
                context, [rule for rule in rules if rule.scope in (Scope.SESSION, Scope.PROJECT)]
            )
            kept = [rule for rule in rules if rule.scope in (None, Scope.GLOBAL)]
            notes = [f"Kept {rule_line(context, rule)}" for rule in kept]
            return say("\n".join([cleared or "The project has no prefixes of its own.", *notes]))
    raise UsageError("/permissions-rules takes add [--outside] WORD…, remove NUMBER, clear, or nothing.")


def _revoke(context: PiContext, rules: list[RuleInfo]) -> str:
    return "\n".join(
        context.ask(
            RevokeRule(action=rule.action, rule=rule.text, scope=rule.scope, escalated=rule.escalated)
        ).message
        for rule in rules
        if rule.action and rule.scope
    )
