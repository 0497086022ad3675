"""The user's own editor on a config file, by way of `sandgate config edit`."""

import asyncio
import subprocess

from textual.app import SuspendNotSupported

from sandbox_core.errors import SaveError, UsageError
from sandbox_core.policy.types import Scope

from ...own_command import SANDGATE
from ..state import snapshots
from ..state.context import Context
from ..state.history import Revert


async def edit_outside(context: Context, scope: Scope) -> None:
    editor = snapshots.editor_of(context.link)
    locations, before = editor.locations, editor.read_raw(scope)
    argv = [*SANDGATE, "config", "edit", "--project", locations.project, "--scope", scope.value]

    async def edit() -> None:
        # This waits in the event loop's own thread, so that nothing is drawn over the editor.
        try:
            with context.app.suspend():
                finished = subprocess.run(
                    argv, env=locations.environ, stderr=subprocess.PIPE, text=True, errors="replace"
                )
        except SuspendNotSupported:
            raise UsageError("This terminal cannot be handed to an editor. Press r to edit here.") from None
        context.key_delay.arm()
        if finished.returncode:
            raise SaveError(
                finished.stderr.strip().removeprefix("sandgate: ") or "The editor was interrupted."
            )

    revert = await snapshots.recorded(editor, scope, edit)
    if (after := editor.read_raw(scope)) == before:
        context.toast("The file is unchanged.")
        return

    async def again() -> Revert:
        return await snapshots.recorded(
            editor, scope, lambda: asyncio.to_thread(editor.write_raw, scope, after, before)
        )

    async def made() -> Revert:
        return revert

    await context.change(f"Saved the file ({scope}).", f"your edit of the file ({scope})", made, again)
