"""The config files, as the panel reads and changes them. Every change can be undone."""

import asyncio
import os
from collections.abc import Callable

from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.config.edit.transaction import read_text
from sandbox_core.config.load.sources import SANDGATE, config_files
from sandbox_core.config.schema.layers import nest
from sandbox_core.locations import CONFIG_FOLDER_VARIABLE, Locations
from sandbox_core.policy.types import Scope

from ..state.context import Context, Revert
from .form import File

Texts = dict[str, str | None]


def editor_of(context: Context) -> ConfigEditor:
    """Edits the session's files. It may have started with another agent folder than this pane."""
    locations, status = context.locations, context.link.status
    files = status.config_files if status else []
    ours = (file.path for file in files if file.scope is Scope.GLOBAL and file.dialect == SANDGATE)
    folder = os.path.dirname(next(ours, locations.global_config))
    return ConfigEditor(Locations(locations.project, {**locations.environ, CONFIG_FOLDER_VARIABLE: folder}))


def read_files(editor: ConfigEditor, scope: Scope) -> list[File]:
    """The files that a scope sets or inherits from, weakest first."""
    scopes = [Scope.GLOBAL] if scope is Scope.GLOBAL else [Scope.GLOBAL, Scope.PROJECT]
    return [File(layer.source, each, nest(layer.values)) for each in scopes for layer in editor.layers(each)]


async def save(context: Context, scope: Scope, edit: Callable[[ConfigEditor], object]) -> Revert:
    """Make an edit, and return what takes it back."""
    editor = editor_of(context)
    paths = [file.path for file in config_files(editor.locations) if file.scope is scope]

    def texts() -> Texts:
        return {path: read_text(path)[0] for path in paths}

    def restore(before: Texts, after: Texts) -> None:
        for path in paths:
            if before[path] != after[path]:
                editor.write_raw(scope, before[path], after[path], path=path)

    def apply() -> tuple[Texts, Texts]:
        before = texts()
        edit(editor)
        return before, texts()

    before, after = await asyncio.to_thread(apply)
    return lambda: asyncio.to_thread(restore, before, after)


async def change(
    context: Context, scope: Scope, description: str, edit: Callable[[ConfigEditor], object]
) -> None:
    await context.change(f"{description} ({scope}).", lambda: save(context, scope, edit))
