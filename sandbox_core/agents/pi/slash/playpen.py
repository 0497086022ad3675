"""`/playpen` and the commands that choose and extend named sandboxes."""

import os

from ....errors import UsageError
from ....policy.types import Approval, Outcome
from ....protocol.requests import Reload, Switch
from .. import reports
from ..context import PiContext
from ..screens import InputField, MenuChoice, Screen, Text, Words, say
from .sandbox import switch

_NONE_YET = "There are no named sandboxes yet. /playpen-add makes one."


def show(context: PiContext, words: Words) -> Screen:
    status, policy = context.status(), context.policy
    if not status.sandboxes:
        return say(_NONE_YET)
    lines = [reports.state_line(status).text, *reports.troubles(status)]
    lines.append(
        "Sandboxes: " + ", ".join(f"{n} (active)" if n == status.sandbox else n for n in status.sandboxes)
    )
    for fence in policy.files.fences:
        access = (
            "read-write" if fence.writable is None else "partly writable" if fence.writable else "read-only"
        )
        lines.append(f"  {context.short(fence.root)}  {access}")
    allowed = ", ".join(entry.text for entry in policy.tools.allowed)
    unknown = str(policy.tools.unknown)
    if unknown == Outcome.ASK and policy.approval is Approval.NEVER:
        unknown = "refused, since nothing asks"
    lines.append(f"Custom tools: {unknown}" + (f"; allowed by name: {allowed}" if allowed else ""))
    return say("\n".join(lines))


def use(context: PiContext, words: Words) -> Screen:
    if words:
        return switch(context, sandbox=" ".join(words))
    names = context.policy.sandbox_names
    return (
        Screen("Use which sandbox?", choices=[MenuChoice(n, (n,)) for n in names])
        if names
        else say(_NONE_YET)
    )


def add(context: PiContext, words: Words) -> Screen:
    match words:
        case []:
            here = MenuChoice(f"This folder: {context.short(context.locations.project)}", (".",))
            return Screen("Add which folder?", choices=[here, MenuChoice("Another folder…", ("--ask",))])
        case ["--ask"]:
            return Screen("Add which folder?", field=InputField(()), back=())
        case [folder, "--to"]:
            note = Text(
                "Once there is a named sandbox, it applies in every folder, and it never asks.", "warning"
            )
            return Screen("Name the new sandbox", [note], field=InputField((folder, "--to")))
        case [*folder, "--to", name] if folder:
            return _add(context, _folder(context, " ".join(folder)), name.strip())
    root = _folder(context, " ".join(words))
    names = sorted(context.policy.sandbox_names, key=lambda name: name != context.policy.sandbox_name)
    choices = [
        *(MenuChoice(name, (root, "--to", name)) for name in names),
        MenuChoice("A new one…", (root, "--to")),
    ]
    return Screen(f"Add {context.short(root)} to which sandbox?", choices=choices)


def _folder(context: PiContext, typed: str) -> str:
    folder = os.path.realpath(context.absolute(typed))
    if not typed.strip() or not os.path.isdir(folder):
        raise UsageError(f"{typed!r} is not a folder. Name one that exists.")
    return folder


def _add(context: PiContext, root: str, name: str) -> Screen:
    if not name:
        raise UsageError("A sandbox needs a name.")
    if name not in context.editor.sandboxes():
        context.editor.add_sandbox(name)
    context.editor.add_project(name, root)
    context.ask(Reload())
    context.ask(Switch(sandbox=name))
    return say(
        f"Added {context.short(root)} to {name} as a read-write project. {name} is the active sandbox."
    )
