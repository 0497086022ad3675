"""What the session sends without being asked. docs/protocol.md says who gets each."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from ..audit.entry import AuditEntry, CommandEnd
from ..changes.summary import Change
from .replies import Live, Prompt

Stream = Literal["stdout", "stderr"]


class Event(BaseModel):
    model_config = ConfigDict(defer_build=True)

    name: ClassVar[str]

    def to_wire(self) -> dict[str, Any]:
        return {"event": self.name, **self.model_dump()}


class PromptShown(Event):
    """Sent again when the prompt changes."""

    name = "prompt"

    prompt: Prompt


class PromptClosed(Event):
    name = "prompt_closed"

    prompt: str
    timed_out: bool = False


class Waiting(Event):
    """A request of this client's waits for an answer elsewhere."""

    name = "waiting"

    # A line that says so, and what for. It is safe to show.
    text: str


class CommandEnded(Event):
    name = "ended"

    command: CommandEnd


class StatusChanged(Event):
    name = "changed"


class Stopping(Event):
    name = "stopping"


class LiveChanged(Event):
    name = "live"

    live: Live


class Audited(Event):
    name = "audit"

    entries: list[AuditEntry]


class Reloaded(Event):
    name = "reloaded"

    changes: list[str]
    # A file is broken, and the first of `changes` says how.
    broken: bool = False


class ChangeRecorded(Event):
    name = "recorded"

    change: Change
    # As in the audit log. Empty for an undo.
    run: str = ""


class Undone(Event):
    name = "undone"

    # For the model.
    text: str


class OutputChunk(Event):
    name = "output"

    request: int
    stream: Stream
    # In base64.
    data: str


class Progress(Event):
    name = "progress"

    request: int
    text: str


class ReviewWanted(Event):
    name = "review"

    review: str
    model: str | None
    system: str
    text: str


_EVENTS = {event.name: event for event in Event.__subclasses__()}


def read_event(message: Mapping[str, Any]) -> Event | None:
    """None for a reply, and for an event of a later release."""
    event = _EVENTS.get(message.get("event", ""))
    return event.model_validate(message) if event else None
