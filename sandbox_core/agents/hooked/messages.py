"""The operations that serve the hook and the shell. They may change with any release."""

from typing import Any, Generic

from pydantic import BaseModel

from ...protocol.replies import RunResult
from ...protocol.requests import Reply, SessionRequest


class AgentCall(SessionRequest[Reply], Generic[Reply]):
    agent: str
    # The record of this run, and its process. None if no launcher started it.
    launch: str | None = None
    pid: int | None = None


class HookAnswer(BaseModel):
    # In the agent's own format. Empty lets the call go on as it is.
    answer: dict[str, Any]


class Hook(AgentCall[HookAnswer]):
    op = "agent.hook"

    event: dict[str, Any]


class ShellResult(RunResult):
    # Nothing ran: these are arguments for `sandgate run`, which brings rules of its own.
    instead: list[str] | None = None


class Shell(AgentCall[ShellResult]):
    op = "agent.shell"

    script: str
    cwd: str
    env: dict[str, str]
    descriptors: bool = False
    terminal: bool = False
