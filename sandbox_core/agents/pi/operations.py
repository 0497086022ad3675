"""The operations that serve the bridge. docs/pi.md lists them."""

import contextlib
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, Field

from ...errors import RefusedError, SandgateError
from ...policy.model import Policy
from ...policy.text import visible
from ...protocol.replies import Prompt
from ...session.server.call import Call, Operation, Result
from . import inheritance, instructions, prompt_dialog, reports
from .catalog import GUARDED_TOOLS
from .context import PiContext
from .slash import dispatch
from .tools import browser, file_operations


class State(BaseModel):
    flags: list[str] = []


class Tool(BaseModel):
    name: str
    arguments: Any = None
    capabilities: Any = None
    # The file of the extension that registered it.
    source: str = ""


class Typed(BaseModel):
    name: str
    typed: str | None = Field(None, max_length=100_000)


class Command(Typed):
    words: list[str] = []


class PromptStep(BaseModel):
    prompt: Prompt
    words: list[str] = []
    keyboard: bool = False


def _state(call: Call, asked: State) -> Result:
    context = PiContext(call)
    status = context.status()
    policy = None if status.state == "broken" else context.policy
    flags = inheritance.resumed_flags(asked.flags, context.options, policy) if policy else None
    footer, notice = reports.footer(status), reports.first_notice(status)
    if policy:
        told = instructions.instructions(policy, _backend_notes(call, policy))
    else:
        told = instructions.unusable(" ".join(reports.troubles(status)))
    return {
        "footer": footer and {**asdict(footer), "text": visible(footer.text)},
        "notice": notice and notice.as_json(),
        "instructions": told,
        "flags": flags,
        "environment": inheritance.child_environment(flags or asked.flags, policy),
        "browser": browser.TOOL if policy and browser.is_offered(policy) else None,
    }


def _backend_notes(call: Call, policy: Policy) -> list[str]:
    # A backend that does not work says so in the footer, and at each call.
    with contextlib.suppress(SandgateError):
        if backend := call.backend(policy):
            return backend.agent_notes(policy)
    return []


def _tool(call: Call, asked: Tool) -> None:
    """Any tool that the bridge does not carry out itself."""
    if asked.name in GUARDED_TOOLS and call.policy.confined:
        raise RefusedError(
            f"Another extension ({visible(asked.source)}) has replaced the {asked.name} tool, so it would "
            "run outside the sandbox. The user must remove that extension, or switch the sandbox off."
        )
    call.invoke("tool", name=asked.name, arguments=asked.arguments, capabilities=asked.capabilities)


def _command(call: Call, asked: Command) -> Result:
    words = asked.words if asked.typed is None else dispatch.split(asked.typed)
    return dispatch.converse(PiContext(call), asked.name, words).as_json()


def _complete(call: Call, asked: Typed) -> Result:
    return {"items": dispatch.completions(PiContext(call), asked.name, asked.typed or "")}


def _prompt(call: Call, asked: PromptStep) -> Result:
    return prompt_dialog.converse(PiContext(call), asked.prompt, asked.words, asked.keyboard).as_json()


OPERATIONS = {
    **file_operations.OPERATIONS,
    "pi.state": Operation(State, _state),
    "pi.tool": Operation(Tool, _tool),
    "pi.command": Operation(Command, _command),
    "pi.complete": Operation(Typed, _complete),
    "pi.browser": Operation(browser.Browse, browser.browse),
    "pi.prompt": Operation(PromptStep, _prompt),
}
