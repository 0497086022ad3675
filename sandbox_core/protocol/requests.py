"""The fields of each request. See docs/protocol.md."""

from enum import StrEnum
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from ..policy.types import Action, Answer, Capability, Grant, Level, Scope


class Role(StrEnum):
    PANEL = "panel"
    PROMPTS = "prompts"
    AGENT = "agent"
    LIBRARY = "library"
    RUN = "run"
    CLI = "cli"


class Nothing(BaseModel):
    pass


class Hello(BaseModel):
    version: int
    role: Role
    name: str = ""
    flags: list[str] = []
    ceiling: str | None = None
    can_prompt: bool = False
    can_review: bool = False
    agent_paths: list[str] = Field([], max_length=1000)
    global_config: str | None = None


class Check(BaseModel):
    action: Action
    target: str
    escalated: bool = False


class Run(BaseModel):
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


class OnRequest(BaseModel):
    request: int


class Signal(OnRequest):
    number: int = Field(ge=1, le=64)


class OnCommand(BaseModel):
    command: str


class Tool(BaseModel):
    name: str
    arguments: Any = None
    capabilities: list[Capability] | None = None


class GiveAnswer(BaseModel):
    prompt: str
    answer: Answer
    rule: str | None = None


class Preview(BaseModel):
    prompt: str
    rule: str


class Pause(BaseModel):
    prompt: str
    paused: bool


class ChangeRule(BaseModel):
    action: Action
    rule: str
    scope: Scope
    escalated: bool = False

    @property
    def grant(self) -> Grant:
        return Grant(self.action, self.rule, self.escalated)


class Switch(BaseModel):
    enabled: bool | None = None
    level: Level | None = None
    sandbox: str | None = None


class Trust(BaseModel):
    digest: str


class BackendAction(BaseModel):
    action: str


class Reviewed(BaseModel):
    review: str
    text: str | None = None
    error: str | None = None


class Flag(BaseModel):
    value: bool
