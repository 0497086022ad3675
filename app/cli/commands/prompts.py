"""`sandgate prompts`: the prompt queue as JSON lines. Scripts rely on this format."""

import os
import select

from sandbox_core.errors import SandgateError, SessionError, UsageError
from sandbox_core.locations import Locations
from sandbox_core.policy.patterns import escape_glob
from sandbox_core.policy.types import Action
from sandbox_core.protocol import wire
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.events import Event, PromptClosed, PromptShown, read_event
from sandbox_core.protocol.requests import GiveAnswer

from ..arguments import locations_of
from ..output import Output
from ..syntax import parse

_ALWAYS = ("id", "action", "target", "rule", "command")
_EXTRA = (
    "client",
    "reason",
    "answers",
    "steps",
    "program",
    "detail",
    "escalated",
    "rerun",
    "review",
    "remaining",
    "toolchain",
    "opens",
)


def main(args: list[str]) -> int:
    locations = locations_of(parse("prompts", args))
    with Client.connect(locations, "prompts", name="sandgate prompts") as client:
        _Bridge(client, locations).serve()
    return 0


class _Bridge:
    def __init__(self, client: Client, locations: Locations) -> None:
        self._client = client
        self._locations = locations
        self._output = Output()
        self._shown: set[str] = set()
        self._answers = wire.Lines()

    def serve(self) -> None:
        self._output.json({"event": "ready"})
        session = self._client.fileno()
        while True:
            ready = [session] if self._client.pending() else select.select([0, session], [], [])[0]
            if session in ready:
                try:
                    message = self._client.receive()
                except SessionError:
                    raise SessionError("The session ended. Run `sandgate prompts` again.") from None
                self._on_event(read_event(message))
            if 0 in ready:
                data = os.read(0, 65536)
                self._answers.feed(data or b"\n")
                while (line := self._answers.take()) is not None:
                    if line.strip():
                        self._answer(line)
                if not data:
                    return

    def _on_event(self, event: Event | None) -> None:
        if isinstance(event, PromptClosed):
            self._shown.discard(event.prompt)
        elif isinstance(event, PromptShown) and (prompt := event.prompt).id not in self._shown:
            self._shown.add(prompt.id)
            if prompt.action in (Action.READ, Action.WRITE):
                prompt.rule = self._absolute(prompt.rule)
                prompt.steps = [self._absolute(step) for step in prompt.steps]
            for opened in prompt.opens:
                opened.rule = self._absolute(opened.rule)
            fields = prompt.model_dump()
            extra = {name: fields[name] for name in _EXTRA if fields[name]}
            self._output.json({"event": "request", **{name: fields[name] for name in _ALWAYS}, **extra})

    def _absolute(self, rule: str) -> str:
        start, slash, rest = rule.partition("/")
        folder = {"~": self._locations.home, ".": self._locations.project}.get(start)
        return rule if folder is None else escape_glob(folder) + slash + rest

    def _answer(self, line: bytes) -> None:
        """A bad answer is reported, and leaves its request open."""
        prompt = None
        try:
            answer = wire.decode(line)
            if not isinstance(answer.get("id"), str | int) or "answer" not in answer:
                raise UsageError('An answer needs "id" and "answer", as in {"id":"7","answer":"session"}.')
            prompt = str(answer["id"])
            self._client.ask(GiveAnswer.from_wire({**answer, "prompt": prompt}))
        except SandgateError as error:
            self._output.json({"event": "error", "id": prompt, "message": error.message})
