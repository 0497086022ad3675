"""The operations that list and undo changes, and their replies."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ..changes.summary import Change, Verb
from .replies import Report
from .requests import SessionRequest

MAX_LISTED_PATHS = 100_000


class _Reply(BaseModel):
    model_config = ConfigDict(defer_build=True)


class ChangeList(_Reply):
    # Newest first.
    changes: list[Change]
    # The id of the undo, by the id of each change that stands undone.
    undone: dict[int, int] = {}


class ChangedPath(_Reply):
    change: Verb
    # For a move, where it went.
    path: str
    kind: str
    moved_from: str | None = None
    # In octal, before and after, if it changed.
    modes: list[str] | None = None
    # False if the old content was not kept.
    restorable: bool = True
    diff: str | None = None


class ChangeDetail(_Reply):
    change: Change
    paths: list[ChangedPath]
    # How many more there are than `limit`.
    more: int = 0


class UndoStep(_Reply):
    action: Literal["restore", "remove", "move"]
    path: str
    kind: str
    moved_from: str | None = None
    # In a long plan, a folder that comes or goes as a whole stands for this many paths in it.
    inside: int = 0


class UndoConflict(_Reply):
    path: str
    why: str


class UndoReport(_Reply):
    changes: list[Change]
    only: list[str] = []
    # Each list stops at `limit`, and `totals` has the full lengths under the same names.
    # Its `paths` also counts those `inside`.
    steps: list[UndoStep]
    conflicts: list[UndoConflict]
    # These stay as they are, since their content was not kept.
    lost: list[str]
    totals: dict[str, int]
    # The interrupted undo that this one finishes.
    resumes: int | None = None
    # The undo's own change, once it has been carried out.
    done: Change | None = None

    @property
    def has_work(self) -> bool:
        return bool(self.steps or self.resumes)


class ListChanges(SessionRequest[ChangeList]):
    op = "changes"


class ShowChange(SessionRequest[ChangeDetail]):
    op = "change"

    change: int | None = None
    diff: bool = False
    only: list[str] = Field(default_factory=list)
    limit: int = Field(MAX_LISTED_PATHS, ge=1)


class Undo(SessionRequest[UndoReport]):
    op = "undo"

    change: int | None = None
    since: bool = False
    until: int | None = None
    only: list[str] = Field(default_factory=list)
    force: bool = False
    # Without it, the reply only says what would be done.
    apply: bool = False
    limit: int = Field(1000, ge=1)

    def confirmed(self, shown: UndoReport, *, force: bool = False) -> "Undo":
        """Carries out the changes that were shown, whatever has been recorded since."""
        first, last = shown.changes[0].id, shown.changes[-1].id
        fields = {"change": first, "since": first != last, "until": last, "only": shown.only}
        return Undo.model_validate({**fields, "force": force, "apply": True, "limit": self.limit})


class ClearChanges(SessionRequest[Report]):
    op = "clear_changes"
