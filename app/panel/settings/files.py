"""The config files, as the panel reads and changes them. Every change can be undone."""

import asyncio
from collections.abc import Callable

from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.config.schema.layers import nest
from sandbox_core.policy.types import Scope

from ..state import snapshots
from ..state.context import Context
from ..state.history import Revert
from .form import File


def editor_of(context: Context) -> ConfigEditor:
    return snapshots.editor_of(context.link)


def read_files(editor: ConfigEditor, scope: Scope) -> list[File]:
    """The files that a scope sets or inherits from, weakest first."""
    scopes = [Scope.GLOBAL] if scope is Scope.GLOBAL else [Scope.GLOBAL, Scope.PROJECT]
    return [File(layer.source, each, nest(layer.values)) for each in scopes for layer in editor.layers(each)]


async def save(context: Context, scope: Scope, edit: Callable[[ConfigEditor], object]) -> Revert:
    """Make an edit, and return what takes it back."""
    editor = editor_of(context)
    return await snapshots.recorded(editor, scope, lambda: asyncio.to_thread(edit, editor))


async def change(
    context: Context, scope: Scope, said: str, what: str, edit: Callable[[ConfigEditor], object]
) -> None:
    await context.change(f"{said} ({scope}).", f"{what} ({scope})", lambda: save(context, scope, edit))
