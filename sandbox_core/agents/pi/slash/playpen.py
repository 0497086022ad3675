"""`/playpen` and the commands that choose and extend named sandboxes."""

import os

from ....errors import UsageError
from .. import reports
from ..context import Visit
from ..screens import Choice, Field, Screen, Text, Words, say
from .sandbox import switch

_NONE_YET = "There are no named sandboxes yet. /playpen-add makes one."


def show(visit: Visit, words: Words) -> Screen:
    status, policy = visit.status(), visit.policy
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
        lines.append(f"  {visit.short(fence.root)}  {access}")
    allowed = ", ".join(entry.text for entry in policy.tools.allowed)
    lines.append(
        f"Custom tools: {policy.tools.unknown}" + (f"; allowed by name: {allowed}" if allowed else "")
    )
    return say("\n".join(lines))


def use(visit: Visit, words: Words) -> Screen:
    if words:
        return switch(visit, sandbox=" ".join(words))
    names = visit.policy.sandbox_names
    return Screen("Use which sandbox?", choices=[Choice(n, (n,)) for n in names]) if names else say(_NONE_YET)


def add(visit: Visit, words: Words) -> Screen:
    match words:
        case []:
            here = Choice(f"This folder: {visit.short(visit.locations.project)}", (".",))
            return Screen("Add which folder?", choices=[here, Choice("Another folder…", ("--ask",))])
        case ["--ask"]:
            return Screen("Add which folder?", field=Field(()), back=())
        case [folder, "--to"]:
            note = Text(
                "Once there is a named sandbox, it applies in every folder, and it never asks.", "warning"
            )
            return Screen("Name the new sandbox", [note], field=Field((folder, "--to")))
        case [*folder, "--to", name] if folder:
            return _add(visit, _folder(visit, " ".join(folder)), name.strip())
    root = _folder(visit, " ".join(words))
    names = sorted(visit.policy.sandbox_names, key=lambda name: name != visit.policy.sandbox_name)
    choices = [*(Choice(name, (root, "--to", name)) for name in names), Choice("A new one…", (root, "--to"))]
    return Screen(f"Add {visit.short(root)} to which sandbox?", choices=choices)


def _folder(visit: Visit, typed: str) -> str:
    folder = os.path.realpath(visit.absolute(typed))
    if not typed.strip() or not os.path.isdir(folder):
        raise UsageError(f"{typed!r} is not a folder. Name one that exists.")
    return folder


def _add(visit: Visit, root: str, name: str) -> Screen:
    if not name:
        raise UsageError("A sandbox needs a name.")
    if name not in visit.editor.sandboxes():
        visit.editor.add_sandbox(name)
    visit.editor.add_project(name, root)
    visit.call("reload")
    visit.call("switch", sandbox=name)
    return say(f"Added {visit.short(root)} to {name} as a read-write project. {name} is the active sandbox.")
