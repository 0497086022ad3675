"""What a benchmark returns, and how it is printed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

SUBJECT = "Sandgate"


@dataclass(frozen=True)
class Row:
    """One piece of work, done by each contender. A figure of None means that it could not be run.

    The target bounds Sandgate's figure, or with a `baseline`, its ratio to that contender's.
    """

    work: str
    unit: str
    figures: Mapping[str, float | None]
    baseline: str | None = None
    at_most: float | None = None
    at_least: float | None = None
    note: str = ""

    def ratio(self, contender: str) -> float | None:
        figure, base = self.figures.get(contender), self.figures.get(self.baseline or "")
        return figure / base if figure is not None and base else None

    @property
    def met(self) -> bool | None:
        """None if there is no target, or nothing to hold against it."""
        value = self.ratio(SUBJECT) if self.baseline else self.figures.get(SUBJECT)
        if value is None or (self.at_most is None and self.at_least is None):
            return None
        return (self.at_most is None or value <= self.at_most) and (
            self.at_least is None or value >= self.at_least
        )


def _number(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def _cell(row: Row, contender: str) -> str:
    if contender not in row.figures:
        return ""
    if (figure := row.figures[contender]) is None:
        return "not run"
    ratio = row.ratio(contender) if contender != row.baseline else None
    return f"{_number(figure)} {row.unit}".rstrip() + (f" ({_number(ratio)}×)" if ratio is not None else "")


def _target(row: Row) -> str:
    unit = "×" if row.baseline else f" {row.unit}".rstrip()
    limits = (("≤", row.at_most), ("≥", row.at_least))
    bounds = [f"{sign} {bound:g}{unit}" for sign, bound in limits if bound is not None]
    return ", ".join(bounds) + {True: ": met", False: ": **missed**", None: ""}[row.met]


def table(rows: Sequence[Row], *, targets: bool = True) -> str:
    """Markdown that also lines up in a terminal."""
    contenders = list(dict.fromkeys(name for row in rows for name in row.figures))
    lines = [["Work", *contenders, "Target"]]
    lines += [[row.work, *(_cell(row, name) for name in contenders), _target(row)] for row in rows]
    if not targets:
        lines = [line[:-1] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    printed = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
    notes = [f"- {note}" for note in dict.fromkeys(row.note for row in rows) if note]
    return "\n".join([*printed, *[""] * bool(notes), *notes])
