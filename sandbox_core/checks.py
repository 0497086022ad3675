"""What trying a mechanism for real has shown."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """One line of the doctor's report. A failed check that is not `required` only weakens the backend."""

    name: str
    passed: bool
    detail: str
    fix: str = ""
    required: bool = True
