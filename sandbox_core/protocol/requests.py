"""Each operation of docs/protocol.md: its name, its fields and the type of its reply."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ..errors import UsageError
from ..policy.types import Action, Answer, Capability, Grant, Level, Scope
from .replies import (
    ConfigChanges,
    Done,
    Explanation,
    Live,
    MergedGrants,
    Report,
    RulePreview,
    RunResult,
    Status,
    Verdict,
    Welcome,
)

Reply = TypeVar("Reply", bound=BaseModel)
MAX_MESSAGE_LENGTH = 2000


class SessionRequest(BaseModel, Generic[Reply]):
    # A misspelt field is an error where the request is made. A client uses few, so none is built early.
    model_config = ConfigDict(extra="forbid", defer_build=True)

    op: ClassVar[str]

    @classmethod
    def from_wire(cls, fields: Mapping[str, Any]) -> Self:
        """Unknown fields are left out: version 1 lets a client send what only a later session knows."""
        known = {field.alias or name for name, field in cls.model_fields.items()}
        try:
            return cls.model_validate({name: value for name, value in fields.items() if name in known})
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            place = ".".join(map(str, first["loc"]))
            raise UsageError(f"{cls.op}: {place + ': ' if place else ''}{first['msg']}.") from None

    def to_wire(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_unset=True)

    @classmethod
    def reply_type(cls) -> type[Reply]:
        generics = (
            base.__pydantic_generic_metadata__ for base in cls.__mro__ if issubclass(base, SessionRequest)
        )
        found: type[Reply] = next(generic["args"][0] for generic in generics if generic["args"])
        return found

    def read_reply(self, result: Mapping[str, Any]) -> Reply:
        return self.reply_type().model_validate(result)


class Role(StrEnum):
    PANEL = "panel"
    PROMPTS = "prompts"
    AGENT = "agent"
    LIBRARY = "library"
    RUN = "run"
    CLI = "cli"


class Hello(SessionRequest[Welcome]):
    op = "hello"

    version: int
    role: Role
    name: str = ""
    flags: list[str] = []
    ceiling: str | None = None
    can_prompt: bool = False
    # It shows its own prompts even while a panel does.
    always_prompt: bool = False
    can_review: bool = False
    agent_paths: list[str] = Field([], max_length=1000)
    global_config: str | None = None
    actions: list[str] = Field([], max_length=100)


class GetStatus(SessionRequest[Status]):
    op = "status"


class GetLive(SessionRequest[Live]):
    op = "live"


class Explain(SessionRequest[Explanation]):
    op = "check"

    action: Action
    target: str
    escalated: bool = False


class Ask(SessionRequest[Verdict]):
    op = "ask"

    action: Action
    target: str
    # For the prompt and the log: what it is for, and more to read, such as a diff.
    label: str = ""
    detail: str | None = None


class Run(SessionRequest[RunResult]):
    op = "run"

    argv: list[str] | None = Field(None, min_length=1)
    shell: str | None = None
    shell_path: str | None = None
    shell_prefix: str | None = None
    cwd: str | None = None
    env: dict[str, str] | None = None
    umask: int | None = Field(None, ge=0, le=0o777)
    timeout: float | None = Field(None, ge=0, allow_inf_nan=False)
    user: bool = False
    escalated: bool = False
    justification: str | None = None
    prefix_rule: list[str] | None = None
    descriptors: bool = False
    terminal: bool = False
    # The command line to judge and show, where `argv` is an agent's own script around it.
    label: str | None = None
    report_refusals: bool = False

    @model_validator(mode="after")
    def _can_be_executed(self) -> Self:
        if (self.argv is None) == (self.shell is None):
            raise ValueError("give either argv or shell")
        env = self.env or {}
        texts = [
            *(self.argv or ()),
            self.shell,
            self.shell_path,
            self.shell_prefix,
            self.cwd,
            *env,
            *env.values(),
        ]
        try:
            encoded = "".join(filter(None, texts)).encode(errors="surrogateescape")
        except UnicodeEncodeError:
            raise ValueError("the command holds half of a Unicode character") from None
        if b"\0" in encoded or any("=" in name or not name for name in env):
            raise ValueError("a command cannot contain NUL, nor a variable's name '='")
        return self


class SendSignal(SessionRequest[Done]):
    op = "signal"

    request: int
    number: int = Field(ge=1, le=64)


class Cancel(SessionRequest[Done]):
    op = "cancel"

    request: int


class StopCommand(SessionRequest[Done]):
    op = "stop_command"

    command: str


class Publish(SessionRequest[Report]):
    op = "publish"

    port: int = Field(ge=1, le=65535)
    published: bool = True


class ApproveTool(SessionRequest[Done]):
    op = "tool"

    name: str
    arguments: Any = None
    capabilities: list[Capability] | None = None


class GiveAnswer(SessionRequest[Done]):
    op = "answer"

    prompt: str
    answer: Answer
    rule: str | None = None
    # With `abort` or `never`: a line for the agent.
    message: str | None = Field(None, max_length=MAX_MESSAGE_LENGTH)
    # With `never`: the file that gets the rule.
    scope: Literal["project", "global"] = "project"


class PreviewRule(SessionRequest[RulePreview]):
    op = "preview"

    prompt: str
    rule: str


class PausePrompt(SessionRequest[Done]):
    op = "pause"

    prompt: str
    paused: bool


class RefuseCommand(SessionRequest[Done]):
    op = "refuse_command"

    command: str


class RuleChange(SessionRequest[Report]):
    action: Action
    rule: str
    scope: Scope
    escalated: bool = False

    @property
    def grant(self) -> Grant:
        return Grant(self.action, self.rule, self.escalated)


class GrantRule(RuleChange):
    op = "grant"


class RevokeRule(RuleChange):
    op = "revoke"


class RevokeCredential(SessionRequest[Report]):
    op = "revoke_credential"

    credential: str


class MergeGrants(SessionRequest[MergedGrants]):
    op = "merge_grants"


class Switch(SessionRequest[Status]):
    op = "switch"

    enabled: bool | None = None
    level: Level | None = None
    sandbox: str | None = None


class Reload(SessionRequest[ConfigChanges]):
    op = "reload"


class Trust(SessionRequest[Done]):
    op = "trust"

    digest: str


class BackendAction(SessionRequest[Report]):
    op = "backend"

    action: str


class GiveReview(SessionRequest[Done]):
    op = "reviewed"

    review: str
    text: str | None = None
    error: str | None = None


class SetCanPrompt(SessionRequest[Done]):
    op = "can_prompt"

    value: bool


class Goodbye(SessionRequest[Done]):
    op = "goodbye"


class StopSession(SessionRequest[Done]):
    op = "stop"
