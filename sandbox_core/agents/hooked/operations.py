"""The handlers of the operations that serve the hook and the shell."""

from importlib import import_module

from ...errors import FileError, RefusedError, UsageError
from ...session.server.call import Call, Operations
from .. import NAMES
from ..registry import agent_named
from .agent import PROBE, HookedAgent
from .link import AFTER_A_CALL
from .messages import Hook, HookAnswer, Shell, ShellResult
from .tool_call import ToolCall
from .translator import Translator
from .visit import Visit

OPERATIONS = Operations()


def _agent(name: str) -> tuple[HookedAgent, Translator]:
    if name in NAMES and isinstance(agent := agent_named(name), HookedAgent):
        return agent, import_module(f"..{name}.translator", __package__).TRANSLATOR
    raise UsageError(f"{name!r} is not an agent that has a hook.")


@OPERATIONS.handler()
def _hook(call: Call, asked: Hook) -> HookAnswer:
    agent, translator = _agent(asked.agent)
    visit = Visit(call, agent, asked.launch, asked.pid)
    if asked.event.get("hook_event_name") == PROBE:
        visit.arrive([])
        visit.require_host()
        return HookAnswer(answer={PROBE: visit.launch})
    call.peer.scratch = translator.scratch(visit, asked.event)
    visit.arrive(translator.readable(visit))
    if asked.event.get("hook_event_name") in AFTER_A_CALL:
        visit.own_writes.record(call, translator.identify(ToolCall(visit, asked.event)))
        return HookAnswer(answer={})
    try:
        visit.require_host()
        answer = translator.answer(tool := ToolCall(visit, asked.event))
        if tool.to_write:
            visit.own_writes.expect(call, translator.identify(tool), tool.name, tool.to_write)
        return HookAnswer(answer=answer)
    except (RefusedError, FileError, UsageError) as error:
        return HookAnswer(answer=translator.refusal(f"[sandgate] {error.message}"))


@OPERATIONS.handler()
def _shell(call: Call, asked: Shell) -> ShellResult:
    agent, translator = _agent(asked.agent)
    visit = Visit(call, agent, asked.launch, asked.pid)
    visit.arrive(translator.readable(visit))
    visit.require_host()
    return translator.run(visit, asked)
