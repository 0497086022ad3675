"""Config files before and after a change, so that undo leaves them exactly as they were.

This loads the config's models, so the panel imports it only when something is saved.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable

from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.config.edit.transaction import read_text
from sandbox_core.config.load.sources import config_files
from sandbox_core.config.load.worktrees import sharing
from sandbox_core.locations import CONFIG_FOLDER_VARIABLE, Locations
from sandbox_core.policy.types import Scope

from .history import Revert
from .link import SessionLink

Texts = dict[str, str | None]


def editor_for(locations: Locations, global_config: str) -> ConfigEditor:
    """Edits the files of the session whose global config is at that path."""
    folder = os.path.dirname(global_config)
    return ConfigEditor(Locations(locations.project, {**locations.environ, CONFIG_FOLDER_VARIABLE: folder}))


def editor_of(link: SessionLink) -> ConfigEditor:
    return editor_for(link.locations, link.global_config)


async def recorded(editor: ConfigEditor, scope: Scope, act: Callable[[], Awaitable[object]]) -> Revert:
    """Do something to a scope's files, and return what takes it back."""
    # A linked worktree saves its grants in the main one's file.
    editors = {
        file.path: ConfigEditor(locations)
        for locations in (sharing(editor.locations), editor.locations)
        for file in config_files(locations)
        if file.scope is scope
    }

    def texts() -> Texts:
        return {path: read_text(path)[0] for path in editors}

    def restore() -> None:
        for path, owner in editors.items():
            if before[path] != after[path]:
                owner.write_raw(scope, before[path], after[path], path=path)

    before = await asyncio.to_thread(texts)
    await act()
    after = await asyncio.to_thread(texts)
    return lambda: asyncio.to_thread(restore)
