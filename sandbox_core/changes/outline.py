"""A plan as people read it, before they agree to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .plan import Plan

# A longer plan is folded, or a `.git` or a `node_modules` would push all else off the screen.
MOST_UNFOLDED = 20


@dataclass(slots=True)
class ShownStep:
    action: Literal["restore", "remove", "move"]
    path: str
    kind: str
    moved_from: str | None = None
    inside: int = 0


def is_gits(path: str) -> bool:
    """These are listed last."""
    return "/.git/" in f"{path}/"


def steps_of(plan: Plan) -> list[ShownStep]:
    steps = list(_each(plan))
    if len(steps) > MOST_UNFOLDED:
        staying = {step.path for step in plan.actions if step.wanted and step.found and step.found.is_folder}
        steps = list(_folded(steps, staying))
    return sorted(steps, key=lambda step: is_gits(step.path))


def _each(plan: Plan) -> Iterator[ShownStep]:
    sources = {step.at for step in plan.actions if step.at != step.path}
    for step in plan.actions:
        if step.wanted:
            source = step.at if step.at != step.path else None
            yield ShownStep("move" if source else "restore", step.path, step.wanted.kind, source)
        elif step.found and step.path not in sources:
            yield ShownStep("remove", step.path, step.found.kind)


def _folded(steps: list[ShownStep], staying: set[str]) -> Iterator[ShownStep]:
    # For each folder that comes or goes, the outermost one that does.
    tops: dict[str, ShownStep] = {}
    for step in steps:
        if top := tops.get(step.path.rpartition("/")[0]):
            top.inside += 1
        else:
            yield step
        if step.kind == "folder" and step.path not in staying:
            tops[step.path] = top or step
