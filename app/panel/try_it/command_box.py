"""A box that runs one command in the sandbox and shows its output."""

import base64
import codecs

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.worker import Worker

from sandbox_core.errors import SandgateError
from sandbox_core.protocol.events import Event, OutputChunk
from sandbox_core.protocol.requests import Run

from ..kit.line_input import LineInput
from ..kit.sheet import Row, Sheet, quoted
from ..kit.text import dim, safe, safe_lines
from ..state.context import Context

KEPT_CHARACTERS = 64_000
KEPT_LINES = 1_000
REDRAW_SECONDS = 0.1
_INTRODUCTION = "It runs as the agent's commands do, so it may ask you. It gets no input."


class CommandBox(Widget):
    def __init__(self, context: Context) -> None:
        super().__init__(classes="card")
        self.context = context
        self.border_title = "Run in the sandbox"
        self.input = LineInput(placeholder="cat ~/.gitconfig")
        self.sheet = Sheet([Row(dim(_INTRODUCTION))])
        self.scroller = VerticalScroll(self.sheet, can_focus=False)
        self.command = self.output = ""
        self._ending: list[Row] = []
        self._decoders: dict[str, codecs.IncrementalDecoder] = {}
        self._worker: Worker[None] | None = None
        self._redraw_due = False

    def compose(self) -> ComposeResult:
        yield Horizontal(Sheet([Row(safe("$", "bold $primary"))], classes="name"), self.input)
        yield self.scroller

    def on_mount(self) -> None:
        self.context.link.received.subscribe(self, self._handle_event, immediate=True)
        self.context.link.changed.subscribe(self, self._update_title)

    @property
    def running(self) -> bool:
        return self._worker is not None

    def _update_title(self, _: None) -> None:
        status = self.context.link.status
        self.border_title = (
            "Run with NO sandbox" if status and status.state == "off" else "Run in the sandbox"
        )

    def on_input_submitted(self, event: LineInput.Submitted) -> None:
        event.stop()
        if event.value.strip() and not self.running:
            self.input.clear()
            self.start(event.value)

    def key_pageup(self) -> None:
        self.scroller.scroll_page_up(animate=False)

    def key_pagedown(self) -> None:
        self.scroller.scroll_page_down(animate=False)

    def start(self, command: str) -> None:
        self.command, self.output, self._ending = command, "", []
        self._decoders = {
            name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")
        }
        self._worker = self.run_worker(self._run(command))
        self._show(safe("running…", "$warning"))

    def stop(self) -> None:
        if self._worker:
            self._worker.cancel()
            self._finish(safe("stopped", "$warning"))

    async def _run(self, command: str) -> None:
        locations = self.context.locations
        try:
            # What was typed may be no command, and this says so with a UsageError.
            request = Run.from_wire({"shell": command, "cwd": locations.project, "env": locations.environ})
            result = await self.context.link.ask(request)
        except SandgateError as error:
            self._ending = [quoted(safe_lines(error.message, "$error"), "$error")]
            self._finish(safe("not run", "$error"))
            return
        if result.footer:
            self._ending = [quoted(safe_lines(self.context.short(result.footer.strip())), "$warning")]
        outcome = f"exit {result.status}" if result.status >= 0 else f"signal {-result.status}"
        self._finish(safe(outcome, "$error" if result.status else "$success"))

    def _finish(self, outcome: Content) -> None:
        self._worker = None
        self._show(outcome)

    def _handle_event(self, event: Event) -> None:
        if isinstance(event, OutputChunk) and self._decoders:
            text = self._decoders[event.stream].decode(base64.b64decode(event.data))
            self.output = (self.output + text)[-KEPT_CHARACTERS:]
            if not self._redraw_due:
                self._redraw_due = True
                self.set_timer(REDRAW_SECONDS, self._redraw_if_due)

    def _redraw_if_due(self) -> None:
        if self._redraw_due:
            self._show(None)

    def _show(self, state: Content | None) -> None:
        self._redraw_due = False
        lines = self.output.replace("\r\n", "\n").removesuffix("\n").split("\n") if self.output else []
        rows = [Row(safe(self.command, "bold"), dim("$ "))]
        if len(lines) > KEPT_LINES or len(self.output) >= KEPT_CHARACTERS:
            rows.append(Row(dim("… earlier output was dropped")))
        self.sheet.show([*rows, *(Row(safe_lines(line)) for line in lines[-KEPT_LINES:]), *self._ending])
        self.scroller.scroll_end(animate=False)
        if state is not None:
            self.border_subtitle = state
            self.screen.refresh_bindings()
