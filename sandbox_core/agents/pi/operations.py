"""The handlers of the operations that serve the bridge."""

import contextlib

from ...errors import RefusedError, SandgateError
from ...policy.model import Policy
from ...policy.text import visible
from ...protocol.requests import ApproveTool
from ...session.server.call import Call, Operations
from . import inheritance, instructions, prompt_dialog, reports
from .catalog import GUARDED_TOOLS
from .context import PiContext
from .messages import (
    ApproveOtherTool,
    BridgeState,
    Complete,
    Completions,
    GetBridgeState,
    NextScreen,
    PromptStep,
    SlashStep,
)
from .slash import dispatch
from .tools import browser, file_operations

OPERATIONS = Operations(file_operations.OPERATIONS)
OPERATIONS.handler()(browser.browse)


@OPERATIONS.handler()
def _state(call: Call, asked: GetBridgeState) -> BridgeState:
    context = PiContext(call)
    status = context.status()
    policy = None if status.state == "broken" else context.policy
    flags = inheritance.resumed_flags(asked.flags, context.options, policy) if policy else None
    footer, notice = reports.footer(status), reports.first_notice(status)
    if policy:
        told = instructions.instructions(policy, _backend_notes(call, policy))
    else:
        told = instructions.unusable(" ".join(reports.troubles(status)))
    return BridgeState(
        footer=footer and footer.made_visible(),
        notice=notice and notice.made_visible(),
        instructions=told,
        flags=flags,
        environment=inheritance.child_environment(flags or asked.flags, policy),
        browser=browser.TOOL if policy and browser.is_offered(policy) else None,
    )


def _backend_notes(call: Call, policy: Policy) -> list[str]:
    # A backend that does not work says so in the footer, and at each call.
    with contextlib.suppress(SandgateError):
        if backend := call.backend(policy):
            return backend.agent_notes(policy)
    return []


@OPERATIONS.handler()
def _tool(call: Call, asked: ApproveOtherTool) -> None:
    if asked.name in GUARDED_TOOLS and call.policy.confined:
        raise RefusedError(
            f"Another extension ({visible(asked.source)}) has replaced the {asked.name} tool, so it would "
            "run outside the sandbox. The user must remove that extension, or switch the sandbox off."
        )
    call.invoke(ApproveTool.from_wire(dict(asked)))


@OPERATIONS.handler()
def _command(call: Call, asked: SlashStep) -> NextScreen:
    words = asked.words if asked.typed is None else dispatch.split(asked.typed)
    return NextScreen(dispatch.converse(PiContext(call), asked.name, words).made_visible())


@OPERATIONS.handler()
def _complete(call: Call, asked: Complete) -> Completions:
    return Completions(items=dispatch.completions(PiContext(call), asked.name, asked.typed or ""))


@OPERATIONS.handler()
def _prompt(call: Call, asked: PromptStep) -> NextScreen:
    screen = prompt_dialog.converse(PiContext(call), asked.prompt, asked.words, asked.keyboard)
    return NextScreen(screen.made_visible())
