"""One prompt, on the terminal of `sandgate run`.

The command's output is paused for as long as this is open, so it cannot draw over the prompt. An answer
counts only if it starts after a pause in the input, is exactly one of the choices, and ends with Enter.
So keys meant for the command, and the terminal's replies to it, grant nothing.
"""

import io
import time
from collections.abc import Callable
from typing import Any

from sandbox_core.errors import SandgateError
from sandbox_core.policy.text import visible
from sandbox_core.policy.types import Answer, Scope
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.replies import Prompt, RulePreview
from sandbox_core.protocol.requests import GiveAnswer, PausePrompt, PreviewRule
from sandbox_core.wording.decisions import EXTENTS
from sandbox_core.wording.prompts import granted

from ...text import from_home, wrapped
from ..output import Output
from . import keys
from .device import Terminal
from .prompt_text import describe

QUIET_SECONDS = 0.7

# Undo what the command may have left behind: an open sequence, hidden text, another character set, held
# frames, origin and insert modes, no wrapping and margins. Then clear all below the cursor.
_RESET = "\x18\x1b\\\x1b[?2026l\x1b7\x1b[?6;69l\x1b[r\x1b8\x1b[0m\x0f\x1b(B\x1b[4l\x1b[?7h\r\n\x1b[J"
_RESET_COLOURS = "\x1b]104\x07\x1b]110\x07\x1b]111\x07"
_SAVED = (Answer.PROJECT, Answer.GLOBAL)
_LONGEST_LINE = 4096


class TerminalPrompt:
    def __init__(
        self,
        client: Client,
        terminal: Terminal,
        prompt: dict[str, Any],
        home: str,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.prompt = Prompt.model_validate(prompt)
        self.finished = self.interrupted = False
        self._client, self._terminal, self._home, self._clock = client, terminal, home, clock
        self._text = io.StringIO()
        self._output = Output(self._text, terminal.descriptor)
        self._keys = keys.Keys()
        self._rule = self.prompt.rule
        self._line = ""
        self._editing = self._listening = False
        self._confirming: Answer | None = None
        self._last_input = clock()

    def open(self, waiting: int, reset_colours: bool) -> None:
        self._text.write(_RESET + (_RESET_COLOURS if reset_colours else "") + "\a")
        describe(self._output, self.prompt, waiting, self._home)
        self._flush()
        self._last_input = self._clock()

    def close(self) -> None:
        if not self.finished:
            self._say("This is no longer waiting here: it was answered elsewhere, or it timed out.", "dim")
            self.finished = True
        self._text.write("\r\x1b[K")
        self._flush()

    def feed(self, data: bytes) -> None:
        """Call this often, with whatever was typed since."""
        for key in self._keys.split(data):
            if key == keys.INTERRUPT and not self.finished:
                self.interrupted = True
                self._answer(Answer.ABORT)
            elif self._listening and not self.finished:
                self._press(key)
        if data:
            self._last_input = self._clock()
        elif self._listening or self._clock() - self._last_input < QUIET_SECONDS:
            return
        else:
            self._listening = True
        if not self.finished:
            self._draw_line()

    def _press(self, key: str) -> None:
        if key == keys.NOISE:
            if not self._editing:
                self._start_over()
        elif self._confirming:
            answer, self._confirming = self._confirming, None
            if key == keys.ENTER:
                self._answer(answer)
            else:
                self._start_over()
        elif key in (keys.UP, keys.DOWN):
            self._step(1 if key == keys.UP else -1)
        elif key in (keys.ENTER, keys.TAB) and self._editing:
            self._accept_rule()
        elif key == keys.TAB and self._rule:
            self._edit(True)
        elif key == keys.ESCAPE and self._editing:
            self._edit(False)
        elif key in (keys.ESCAPE, keys.END_OF_INPUT):
            self._answer(Answer.ABORT)
        elif key == keys.ENTER:
            self._choose(self._line.lower())
        elif key in (keys.BACKSPACE, keys.ERASE_LINE):
            self._line = self._line[:-1] if key == keys.BACKSPACE else ""
        elif key.isprintable() and len(self._line) < _LONGEST_LINE:
            self._line += key

    def _choose(self, typed: str) -> None:
        answer = next((a for a in self.prompt.answers if (typed or "a") in (a.value, a.value[0])), None)
        if answer is None:
            self._say(f"Type one of {', '.join(a.value[0] for a in self.prompt.answers)}, then Enter.")
            self._start_over()
        elif answer in _SAVED:
            file = self.prompt.project_file if answer is Answer.PROJECT else self.prompt.global_file
            self._say(f"This saves {granted(self.prompt, self._rule)} in {from_home(file, self._home)}.")
            self._confirming, self._line = answer, ""
        else:
            self._answer(answer)

    def _answer(self, answer: Answer) -> None:
        try:
            self._client.ask(GiveAnswer(prompt=self.prompt.id, answer=answer, rule=self._rule or None))
        except SandgateError as error:
            self._say(error.message, "red")
            self._start_over()
            self.finished = answer is Answer.ABORT
            return
        self.finished = True
        if answer is Answer.ABORT:
            self._say("Refused.", "red")
        elif answer is Answer.ONCE:
            self._say("Allowed once.", "green")
        else:
            self._say(f"Allowed {EXTENTS[Scope(answer)]}: {granted(self.prompt, self._rule)}", "green")

    def _edit(self, editing: bool) -> None:
        self._editing, self._line = editing, self._rule if editing else ""
        self._client.post(PausePrompt(prompt=self.prompt.id, paused=editing))

    def _step(self, direction: int) -> None:
        steps = self.prompt.steps
        if steps:
            if not self._editing:
                self._edit(True)
            index = steps.index(self._line) + direction if self._line in steps else 0
            self._line = steps[min(max(index, 0), len(steps) - 1)]

    def _accept_rule(self) -> None:
        try:
            preview = self._client.ask(PreviewRule(prompt=self.prompt.id, rule=self._line))
        except SandgateError as error:
            preview = RulePreview(covers=False, message=error.message)
        if preview.covers:
            self._rule = self._line
            self._say(f"The rule is now {self._rule}")
            self._edit(False)
        if preview.message:
            self._say(preview.message, "yellow")

    def _start_over(self) -> None:
        self._line, self._listening = "", False

    def _say(self, sentence: str, style: str = "") -> None:
        self._text.write("\r\x1b[K")
        self._output.field("  ", sentence, style)

    def _draw_line(self) -> None:
        if self._confirming:
            label = "Enter again to save: "
        else:
            label = "rule: " if self._editing else "Answer (Enter aborts): "
        # Only the end of a long line is shown, so that it can be redrawn in place.
        room = max(self._output.columns - len(label) - 4, 2)
        line = visible(self._line)
        tail = wrapped(line[::-1].replace(" ", "\u00a0"), room)[0]
        shown = line if len(tail) == len(line) else "…" + line[-len(tail) :]
        self._text.write("\r\x1b[K")
        if self._listening:
            self._text.write("  " + self._output.styled(label, "bold") + shown)
        self._flush()

    def _flush(self) -> None:
        text = self._text.getvalue().replace("\n", "\r\n")
        self._text.seek(0)
        self._text.truncate()
        self._terminal.write(text.encode())
