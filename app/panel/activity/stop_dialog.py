"""A running command in full, with the choice to stop it."""

from sandbox_core.protocol.replies import CommandInfo
from sandbox_core.protocol.requests import StopCommand

from ..kit.choices import Choice
from ..kit.dialog import ChoiceDialog
from ..state.context import Context
from .text import command_details


async def offer_to_stop(context: Context, command: CommandInfo) -> None:
    choices = [Choice("", "Let it run", key="n"), Choice("stop", "Stop it", key="s", colour="$error")]
    if await context.ask(ChoiceDialog(context, "Command", command_details(command, context), choices)):
        await context.link.ask(StopCommand(command=command.id))
