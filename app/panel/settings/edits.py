"""What Enter, `a` and `d` do to a line of Settings."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any

from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.config.schema.declaration import Kind, Setting
from sandbox_core.config.schema.models import SETTINGS
from sandbox_core.errors import UsageError
from sandbox_core.policy.types import DEFAULT, Level, Scope
from sandbox_core.protocol.replies import RuleInfo

from .. import grants
from ..kit.choices import Choice
from ..kit.dialog import ChoiceDialog, confirm
from ..kit.sheet import Row, bullet
from ..kit.text import dim, safe
from ..state.context import Context
from ..state.history import make_both
from .backends import obstacles
from .entry import EntryDialog
from .files import change, editor_of, save
from .form import File, FormLine, Keys, LineRole
from .values import value_text, value_words

_SANDBOXES = ("sandboxes",)
_FIRST_SANDBOX = "Your first one applies at once, in every folder, and starts with this project. "
_NOTHING = "none"
_UNCONFINING = {("enabled",): False, ("level",): Level.YOLO}


class Edits:
    def __init__(self, context: Context, scope: Scope) -> None:
        self._context, self._scope = context, scope

    async def edit(self, line: FormLine) -> None:
        if line.grant:
            await self._keep_grant(line.grant)
        elif line.role is LineRole.HOLDER:
            await self.add(line)
        elif line.role is LineRole.ENTRY:
            await self._edit_entry(line)
        else:
            await self._edit_value(line)

    async def add(self, holder: FormLine) -> None:
        field, keys, scope = holder.field, holder.keys, self._scope
        if field.kind is Kind.MAP:
            await self._add_member(field, keys)
        elif (item := await self._ask(field.item, f"Add to {field.title}")) is not None:
            name = next(iter(item.values())) if isinstance(item, dict) else item
            await change(
                self._context,
                scope,
                f"Added {name} to {field.title}",
                f"adding {name} to {field.title}",
                lambda it: it.add(scope, keys, item),
            )

    async def remove(self, line: FormLine) -> None:
        context, scope, keys = self._context, self._scope, line.keys
        if line.grant:
            await grants.revoke(context, _offer(line.grant), Scope.SESSION)
        elif line.role in (LineRole.VALUE, LineRole.HOLDER):
            if line.role is LineRole.VALUE:
                self._require_own(line, default_too=False)
            await change(
                context,
                scope,
                f"Reset {line.title}",
                f"resetting {line.title}",
                lambda it: it.unset(scope, keys),
            )
        else:
            self._require_own(line, default_too=True)
            await change(
                context,
                scope,
                f"Removed {line.title}",
                f"removing {line.title}",
                lambda it: self._remove(it, line),
            )

    def _remove(self, editor: ConfigEditor, line: FormLine) -> None:
        if line.keys[:-1] == _SANDBOXES:
            editor.remove_sandbox(line.title)
        elif line.role is LineRole.MEMBER:
            editor.unset(self._scope, line.keys)
        elif line.source == DEFAULT:
            editor.set(self._scope, line.keys, [])
        else:
            editor.remove(self._scope, line.keys, line.value)

    def _require_own(self, line: FormLine, default_too: bool) -> None:
        editor = editor_of(self._context)
        if line.source == editor.path(self._scope, line.keys) or (default_too and line.source == DEFAULT):
            return
        if line.source == DEFAULT:
            raise UsageError(f"{line.title} has its default already.")
        if line.source == editor.path(Scope.GLOBAL):
            raise UsageError("This comes from the global file. Press s to change it there.")
        raise UsageError(
            f"This comes from {line.source}. `sandgate config migrate` moves it to a file of ours."
        )

    async def _edit_value(self, line: FormLine) -> None:
        context, scope, keys = self._context, self._scope, line.keys
        value = (
            not line.value
            if line.field.kind is Kind.SWITCH
            else await self._ask(line.field, line.title, line.value)
        )
        if value is None:
            return
        if keys in _UNCONFINING and _UNCONFINING[keys] == value:
            where = "in this project" if scope is Scope.PROJECT else "in every project"
            rows = [Row(safe(f"Agents will run with no sandbox {where}, until you change this back."))]
            if not await confirm(context, "Turn the sandbox off?", rows, "Keep it on", "Turn it off"):
                return
        words = f"{line.title} to {value_words(line.field, value)}"
        await change(
            context, scope, f"Set {words}", f"setting {words}", lambda it: it.set(scope, keys, value)
        )

    async def _edit_entry(self, line: FormLine) -> None:
        self._require_own(line, default_too=True)
        scope, keys = self._scope, line.keys
        entry = await self._ask(line.field, line.field.title, line.value)

        def edit(editor: ConfigEditor) -> None:
            written = File("", scope, editor.read(scope)).at(keys)
            if line.source == DEFAULT:
                editor.set(scope, keys, [entry])
            elif isinstance(written, list) and line.value in written:
                # In place, so that its comment stays beside it.
                editor.set(scope, (*keys, written.index(line.value)), entry)
            else:
                editor.remove(scope, keys, line.value)
                editor.add(scope, keys, entry)

        if entry is not None and entry != line.value:
            await change(
                self._context,
                scope,
                f"Changed {line.value} to {entry}",
                f"changing {line.value} to {entry}",
                edit,
            )

    async def _add_member(self, field: Setting, keys: Keys) -> None:
        context, scope = self._context, self._scope
        first_sandbox = keys == _SANDBOXES and not editor_of(context).sandboxes()
        about = f"{field.description} {_FIRST_SANDBOX if first_sandbox else ''}Type its name."
        naming = Setting(Kind.TEXT, field.title, about, str)
        name = await context.ask(EntryDialog(context, f"Add to {field.title}", naming))
        if not isinstance(name, str) or not name.strip():
            return
        if (member := await self._ask(field.item, name)) is None:
            return

        def add(editor: ConfigEditor) -> None:
            if keys == _SANDBOXES:
                editor.add_sandbox(name)
                if first_sandbox:
                    editor.add_project(name, context.locations.project)
            elif File("", scope, editor.read(scope)).at((*keys, name)) is None:
                editor.set(scope, (*keys, name), member)
            else:
                raise UsageError(f"{field.title} has {name} already.")

        await change(context, scope, f"Added {name} to {field.title}", f"adding {name} to {field.title}", add)

    async def _ask(self, field: Setting, title: str, current: Any = None) -> Any:
        """A value for any kind of field, or None if the user backs out. A section asks what it must have."""
        context = self._context
        if field.kind is Kind.LIST:
            # An empty list can mean a lot (a tool that needs nothing), so it has to be chosen.
            first = await self._ask(replace(field.item, options=(*field.item.options, _NOTHING)), title)
            return None if first is None else [] if first == _NOTHING else [first]
        if field.kind is Kind.SECTION:
            values = {}
            for key, part in field.fields.items():
                if part.required:
                    values[key] = await self._ask(part, part.title)
                    if values[key] is None:
                        return None
            return values
        if field.kind is Kind.CHOICE:
            notes = {field.default: "default", current: "now"}
            unusable = {}
            if field.declared.flag is SETTINGS["backend",].declared.flag:
                context.toast("Trying each backend…")
                unusable = await asyncio.to_thread(obstacles, context.locations, field.options)
                context.dismiss_notice()
            options = [option for option in field.options if option not in unusable]
            choices = [Choice(it, value_words(field, it), notes.get(it, "")) for it in options]
            selected = options.index(current) if current in options else 0
            rows = [Row(dim(field.description))]
            rows += [bullet("✗", dim(f"{name}: {context.short(why)}")) for name, why in unusable.items()]
            return await context.ask(ChoiceDialog(context, title, rows, choices, selected=selected))
        return await context.ask(
            EntryDialog(context, title, field, "" if current is None else value_text(current))
        )

    async def _keep_grant(self, rule: RuleInfo) -> None:
        context, offer = self._context, _offer(rule)
        rows = [Row(safe(offer.words, "bold $primary"))]
        choices = [
            replace(choice, name="Leave it") if choice.value == Scope.SESSION else choice
            for choice in grants.scope_choices(context)
        ]
        picked = await context.ask(ChoiceDialog(context, "Move to a file", rows, choices))
        if picked not in (None, Scope.SESSION):
            await grants.save(context, [offer], [offer], Scope(picked))

    async def move(self, line: FormLine) -> None:
        """Take a list's entry from the project's file to the global one, or back."""
        if line.grant:
            await self._keep_grant(line.grant)
            return
        context, editor = self._context, editor_of(self._context)
        scopes = {editor.path(scope, line.keys): scope for scope in (Scope.PROJECT, Scope.GLOBAL)}
        if line.role is not LineRole.ENTRY or len(scopes) < 2 or line.source not in scopes:
            raise UsageError("Only a rule in the project's or the global sandbox.json can be moved.")
        origin = scopes[line.source]
        goal = Scope.GLOBAL if origin is Scope.PROJECT else Scope.PROJECT
        effect = {
            Scope.GLOBAL: "It will apply in every project, and a relative path to each one's own folder.",
            Scope.PROJECT: "It will apply in this project, and no longer in any other.",
        }
        rows = [Row(safe(line.title, "bold $primary")), Row(dim(effect[goal]))]
        choices = [Choice("", "Leave it", key="n"), Choice("move", f"Move it to {goal}", key="m")]
        if not await context.ask(ChoiceDialog(context, line.field.title, rows, choices)):
            return

        add = partial(save, context, goal, lambda it: it.add(goal, line.keys, line.value))
        remove = partial(save, context, origin, lambda it: it.remove(origin, line.keys, line.value))
        # Added first, so that a deny rule is in force throughout.
        make = partial(make_both, add, remove)
        words = f"{line.title} to the {goal} file"
        await context.change(f"Moved {words}.", f"moving {words}", make)


def _offer(rule: RuleInfo) -> grants.Offer:
    assert rule.action, "a grant always has an action"
    return grants.Offer(rule.action, rule.text, rule.escalated)
