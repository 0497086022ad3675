"""What the bridge draws in pi. Every text is made visible here, so any of it may be the agent's.

A conversation keeps no state: each choice carries the words that the bridge sends back for the next screen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from ...policy.text import visible

# Colours of pi's theme.
Tone = Literal["text", "muted", "accent", "success", "warning", "error", "toolDiffAdded", "toolDiffRemoved"]
Words = Sequence[str]


@dataclass(frozen=True)
class Text:
    text: str
    tone: Tone = "text"

    def made_visible(self) -> Self:
        return replace(self, text=visible(self.text))


@dataclass(frozen=True)
class MenuChoice:
    label: str
    words: Words


@dataclass(frozen=True)
class InputField:
    """What the user enters is added to `words`."""

    words: Words
    value: str = ""
    multiline: bool = False
    # Values that the arrow keys step through.
    steps: Sequence[str] = ()


@dataclass(frozen=True)
class Notice:
    text: str
    kind: Literal["info", "warning", "error"] = "info"

    def made_visible(self) -> Self:
        return replace(self, text=visible(self.text, multiline=True))


@dataclass(frozen=True)
class Screen:
    """With no title, only the notice is shown. Without `back`, leaving the screen ends the conversation."""

    title: str = ""
    lines: Sequence[Text] = ()
    # These stay in view while `lines` scroll.
    pinned: Sequence[Text] = ()
    choices: Sequence[MenuChoice] = ()
    field: InputField | None = None
    notice: Notice | None = None
    back: Words | None = None
    tab: Words | None = None
    hint: str = ""
    # It opens by itself, so keys count only once typing has paused.
    guarded: bool = False

    def made_visible(self) -> Self:
        field = self.field and replace(
            self.field,
            value=self.field.value if self.field.multiline else visible(self.field.value),
            steps=[visible(step) for step in self.field.steps],
        )
        return replace(
            self,
            title=visible(self.title),
            lines=[line.made_visible() for line in self.lines],
            pinned=[line.made_visible() for line in self.pinned],
            choices=[replace(choice, label=visible(choice.label)) for choice in self.choices],
            field=field,
            notice=self.notice and self.notice.made_visible(),
            hint=self.hint or self._usual_hint(),
        )

    def _usual_hint(self) -> str:
        leave = "Esc back" if self.back else "Esc close"
        if self.field:
            return f"Enter accept · {leave}"
        return f"↑↓ choose · Enter select · {leave}" if self.choices else f"↑↓ scroll · {leave}"


def say(text: str, kind: Literal["info", "warning", "error"] = "info") -> Screen:
    return Screen(notice=Notice(text, kind))


def paragraph(text: str, tone: Tone = "text", indent: str = "") -> list[Text]:
    """Text whose line breaks are meant."""
    return [Text(indent + line.expandtabs(4), tone) for line in text.split("\n")]
