"""Gives the terminal to the command, or to a prompt, but never to both at once."""

from __future__ import annotations

import os
import select
import signal

from .relay import PtyRelay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from sandbox_core.protocol.client import Client
    from sandbox_core.protocol.wire import Message

    from .prompt import TerminalPrompt

# Nothing announces that the command changed the pty's mode, or that `fg` brought this job forward.
_LOOK_AGAIN = 0.1


class TerminalMultiplexer:
    def __init__(self, client: Client, home: str, for_agent: bool = False) -> None:
        self._client = client
        # Its terminal is then the model's, which must never get a prompt.
        self._for_agent = for_agent
        self._home = home
        self._relay = PtyRelay()
        self._request = 0
        self._waiting: dict[str, Message] = {}
        self._dialog: TerminalPrompt | None = None
        self._can_prompt = True
        # Called when Ctrl-C or Ctrl-\ goes to the command as a key, and so raises no signal here.
        self.on_interrupt: Callable[[], None] = lambda: None

    def __enter__(self) -> TerminalMultiplexer:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_dialog()
        self._relay.close()

    def finish_pipes(self) -> None:
        self._relay.finish_pipes()

    def start(self, op: str, fields: Message) -> int:
        self._follow_foreground()
        self._relay.follow_mode()
        self._request = self._client.send(op, self._relay.descriptors, terminal=True, **fields)
        self._relay.handed_over()
        return self._request

    def attend(self, watched: list[int]) -> list[int]:
        """Wait a moment, move what can be moved, and return those of `watched` that are ready."""
        self._follow_foreground()
        if self._dialog is None and self._waiting and self._can_prompt:
            self._open_dialog()
        ready = self._converse(self._dialog, watched) if self._dialog else self._carry(watched)
        return [descriptor for descriptor in ready if descriptor in watched]

    def on_event(self, message: Message) -> None:
        if message["event"] == "prompt":
            self._waiting[message["prompt"]["id"]] = message["prompt"]
        elif message["event"] == "waiting":
            self._say_waiting(message["text"])
        elif message["event"] == "prompt_closed":
            self._waiting.pop(message["prompt"], None)
            if self._dialog and self._dialog.prompt.id == message["prompt"]:
                self._close_dialog()

    def on_signal(self, number: int) -> None:
        if number in (signal.SIGWINCH, signal.SIGCONT):
            self._relay.resize()
        elif number == signal.SIGTSTP:
            self._suspend(whole_job=False)
        else:
            self._signal(number)

    def _carry(self, watched: list[int]) -> list[int]:
        relay, keyboard = self._relay, self._relay.terminal.descriptor
        listening = relay.follow_mode()
        readers = [*watched, relay.master, *([keyboard] if listening and len(relay.typed) < 65536 else [])]
        timeout = _LOOK_AGAIN if relay.shared or not listening else None
        ready, writable, _ = select.select(readers, [relay.master] if relay.typed else [], [], timeout)
        # The command may have hidden its input for a password since we last looked.
        if relay.master in ready:
            relay.follow_mode()
            relay.show_output()
        if writable:
            if b"\x03" in relay.typed or b"\x1c" in relay.typed:
                self.on_interrupt()
            relay.write_keys()
        if keyboard in ready and relay.follow_mode() and relay.read_keys():
            self._suspend(whole_job=True)
        return ready

    def _converse(self, dialog: TerminalPrompt, watched: list[int]) -> list[int]:
        terminal = self._relay.terminal
        ready = select.select([*watched, terminal.descriptor], [], [], _LOOK_AGAIN)[0]
        dialog.feed((terminal.read() or b"") if terminal.descriptor in ready else b"")
        if dialog.interrupted:
            os.kill(os.getpid(), signal.SIGINT)  # as the terminal would have, were it not raw
        if dialog.finished:
            self._waiting.pop(dialog.prompt.id, None)
            self._close_dialog()
        return ready

    def _say_waiting(self, text: str) -> None:
        # On the terminal and not on stderr, which may be a file.
        if self._can_prompt and not self._dialog:
            self._relay.drain()
            self._relay.terminal.write(f"\r\n{text}\r\n".encode())

    def _open_dialog(self) -> None:
        from .prompt import TerminalPrompt

        relay = self._relay
        relay.drain()
        relay.terminal.make_raw(relay.shared)
        prompt = next(iter(self._waiting.values()))
        self._dialog = TerminalPrompt(self._client, relay.terminal, prompt, self._home)
        relay.freeze()
        self._dialog.open(len(self._waiting), relay.changed_colours)

    def _close_dialog(self) -> None:
        dialog, self._dialog = self._dialog, None
        if dialog:
            dialog.close()
            self._relay.thaw()
            self._relay.ask_for_redraw()

    def _follow_foreground(self) -> None:
        """Without the keyboard we cannot ask, so the session must refuse at once or ask elsewhere."""
        able = self._relay.is_ours()
        if able != self._can_prompt:
            self._can_prompt = able
            self._client.send("can_prompt", value=able and not self._for_agent)
            if not able:
                self._close_dialog()

    def _suspend(self, whole_job: bool) -> None:
        self._close_dialog()
        self._signal(signal.SIGSTOP)
        self._relay.terminal.restore()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        # Ctrl-Z stops the whole job, such as the script that started us.
        os.kill(0 if whole_job else os.getpid(), signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        self._client.send("signal", request=self._request, number=int(number))
