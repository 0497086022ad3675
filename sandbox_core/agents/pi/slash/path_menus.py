"""`/sandbox add`, `/sandbox remove` and `/sandbox edit`. Whatever was not typed is asked for."""

from hashlib import sha256

from ....errors import ConfigError, SaveError, UsageError
from ....policy.types import Action, Answer, Scope
from ....protocol.requests import GrantRule, Reload, RevokeRule
from ..context import PiContext
from ..prompt_dialog import answer_label
from ..reports import rule_line
from ..screens import InputField, MenuChoice, Screen, Text, Words, paragraph, say

_ACTIONS = (Action.READ, Action.WRITE)


_SCOPES = {scope: answer_label(Answer(scope)) for scope in Scope}


def add(context: PiContext, words: Words) -> Screen:
    action, path, scope = _parts("add", words)
    if action is None:
        return Screen("Add a path", choices=[MenuChoice(f"Allow {verb}", ("add", verb)) for verb in _ACTIONS])
    if not path:
        hint = Text("A file or folder, such as ~/reference or ../shared.", "muted")
        return Screen(
            f"Allow which path to {action}?", [hint], field=InputField(("add", action)), back=("settings",)
        )
    if scope is None:
        choices = [
            MenuChoice(label, ("add", action, path, "--scope", name)) for name, label in _SCOPES.items()
        ]
        return Screen(f"Allow {action}: {path}", choices=choices, back=("settings",))
    return say(context.ask(GrantRule(action=action, rule=path, scope=scope)).message)


def remove(context: PiContext, words: Words) -> Screen:
    action, path, scope = _parts("remove", words)
    if action and path and scope:
        return say(context.ask(RevokeRule(action=action, rule=path, scope=scope)).message)
    rules = [
        (
            rule,
            MenuChoice(
                f"{rule.action:<6}{rule_line(context, rule)}",
                ("remove", rule.action, rule.text, "--scope", rule.scope),
            ),
        )
        for rule in context.status().rules
        if rule.scope and rule.action and rule.action in ((action,) if action else _ACTIONS)
    ]
    if path:
        rules = [pair for pair in rules if context.absolute(pair[0].text) == context.absolute(path)]
        if len(rules) == 1:
            return remove(context, rules[0][1].words[1:])
    if not rules:
        what = f"{path} is not a path that was added" if path else "No path has been added"
        return say(f"{what}. /sandbox status shows each rule and where it comes from.", "warning")
    return Screen("Remove which path?", choices=[choice for _, choice in rules], back=("settings",))


def edit(context: PiContext, words: Words) -> Screen:
    match words:
        case []:
            choices = [
                MenuChoice(context.short(_file(context, name)), ("edit", name))
                for name in ("project", "global")
            ]
            return Screen("Edit which config?", choices=choices, back=("settings",))
        case ["project" | "global" as scope]:
            text = context.editor.read_raw(Scope(scope))
            return _editor(context, scope, _digest(text), text or "{\n}\n")
        case ["project" | "global" as scope, "again", seen, text]:
            return _editor(context, scope, seen, text)
        case ["project" | "global" as scope, "save", seen, text]:
            return _save(context, scope, seen, text)
    raise UsageError("Type /sandbox edit project, or /sandbox edit global.")


def _save(context: PiContext, scope: str, seen: str, text: str) -> Screen:
    current = context.editor.read_raw(Scope(scope))
    try:
        if _digest(current) != seen:
            raise SaveError("The file changed while you were editing. Saving again replaces that change.")
        context.editor.write_raw(Scope(scope), text.rstrip("\n") + "\n", current)
    except (ConfigError, SaveError) as error:
        again = MenuChoice("Go on editing", ("edit", scope, "again", _digest(current), text))
        return Screen("Nothing was saved", paragraph(error.message, "error"), choices=[again])
    context.ask(Reload())
    return say(f"Saved {context.short(_file(context, scope))}.")


def _editor(context: PiContext, scope: str, seen: str, text: str) -> Screen:
    return Screen(
        context.short(_file(context, scope)), field=InputField(("edit", scope, "save", seen), text, True)
    )


def _file(context: PiContext, scope: str) -> str:
    return context.locations.project_config if scope == Scope.PROJECT else context.locations.global_config


def _digest(text: str | None) -> str:
    return sha256((text or "").encode(errors="replace")).hexdigest()


def _parts(verb: str, words: Words) -> tuple[Action | None, str, Scope | None]:
    words, scope = list(words), None
    usage = f"Type /sandbox {verb} read|write PATH [--scope session|project|global]."
    if words[-2:-1] == ["--scope"]:
        if words[-1] not in _SCOPES:
            raise UsageError(usage)
        words, scope = words[:-2], Scope(words[-1])
    if words and words[0] not in _ACTIONS:
        raise UsageError(usage)
    return Action(words[0]) if words else None, " ".join(words[1:]).strip(), scope
