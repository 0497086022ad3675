"""The operations that serve the hook and the shell. They may change with any release."""

import json
from base64 import b64decode, b64encode
from typing import Any, Generic, Self

from pydantic import BaseModel

from ...errors import UsageError
from ...protocol.replies import RunResult
from ...protocol.requests import Reply, SessionRequest


class AgentCall(SessionRequest[Reply], Generic[Reply]):
    agent: str
    # The record of this run, and its process. None if no launcher started it.
    launch: str | None = None
    pid: int | None = None


class HookAnswer(BaseModel):
    # As `Hook.event`. Empty lets the call go on as it is.
    answer: str = ""

    @classmethod
    def of(cls, answer: dict[str, Any]) -> Self:
        return cls(answer=b64encode(json.dumps(answer).encode()).decode() if answer else "")


class Hook(AgentCall[HookAnswer]):
    op = "agent.hook"

    # The agent's JSON, in base64. The hook would take half as long again if it had to load `json`.
    event: str

    def read_event(self) -> dict[str, Any]:
        try:
            return dict(json.loads(b64decode(self.event)))
        except (ValueError, TypeError, RecursionError):
            raise UsageError("The hook's event is not a JSON object. Run `sandgate doctor`.") from None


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
