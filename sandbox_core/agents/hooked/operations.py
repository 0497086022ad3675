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
    visit, event = Visit(call, agent, asked.launch, asked.pid), asked.read_event()
    if event.get("hook_event_name") == PROBE:
        visit.arrive([])
        visit.require_host()
        return HookAnswer.of({PROBE: visit.launch})
    call.peer.scratch = translator.scratch(visit, event)
    visit.arrive(translator.readable(visit))
    if event.get("hook_event_name") in AFTER_A_CALL:
        visit.own_writes.record(call, translator.identify(ToolCall(visit, event)))
        return HookAnswer()
    try:
        visit.require_host()
        answer = translator.answer(tool := ToolCall(visit, event))
        if tool.to_write:
            visit.own_writes.expect(call, translator.identify(tool), tool.name, tool.to_write)
        return HookAnswer.of(answer)
    except (RefusedError, FileError, UsageError) as error:
        return HookAnswer.of(translator.refusal(f"[sandgate] {error.message}"))


@OPERATIONS.handler()
def _shell(call: Call, asked: Shell) -> ShellResult:
    agent, translator = _agent(asked.agent)
    visit = Visit(call, agent, asked.launch, asked.pid)
    visit.arrive(translator.readable(visit))
    visit.require_host()
    return translator.run(visit, asked)
