"""`sandgate prompts`: the prompt queue as JSON lines. Scripts rely on this format."""

import contextlib
import os
import select

from sandbox_core.errors import SandgateError, SessionError, UsageError
from sandbox_core.locations import Locations
from sandbox_core.policy.patterns import escape_glob
from sandbox_core.policy.types import Action
from sandbox_core.protocol import wire
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.discovery import LOOK_SECONDS, live_sessions, watching_all
from sandbox_core.protocol.events import Event, PromptClosed, PromptShown, read_event
from sandbox_core.protocol.replies import Prompt
from sandbox_core.protocol.requests import GiveAnswer

from ..arguments import locations_of
from ..output import Output, complain
from ..syntax import parse

_NAME = "sandgate prompts"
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
    "deny_rule",
    "project",
)


def main(args: list[str]) -> int:
    options = parse("prompts", args)
    locations = locations_of(options)
    with contextlib.ExitStack() as stack:
        bridge = stack.enter_context(contextlib.closing(_Bridge(locations, options.all)))
        if options.all:
            stack.enter_context(watching_all(locations))
        bridge.serve()
    return 0


class _Bridge:
    def __init__(self, locations: Locations, every_project: bool) -> None:
        self._locations, self._every_project = locations, every_project
        self._output = Output()
        self._sessions: dict[Client, Locations] = {}
        # By the id that the script sees.
        self._shown: dict[str, tuple[Client, str]] = {}
        # Each session is joined once, by its process id, which also keeps two sessions' ids apart.
        self._tried: set[int] = set()
        self._prefixes: dict[Client, str] = {}
        self._answers = wire.Lines()

    def close(self) -> None:
        for client in self._sessions:
            client.close()

    def serve(self) -> None:
        if self._every_project:
            self._join_new_sessions()
        else:
            self._sessions[Client.connect(self._locations, "prompts", name=_NAME)] = self._locations
        self._output.json({"event": "ready"})
        while True:
            clients = {client.fileno(): client for client in self._sessions}
            ready = [number for number, client in clients.items() if client.pending()]
            patience = LOOK_SECONDS if self._every_project else None
            ready = ready or select.select([0, *clients], [], [], patience)[0]
            for number in filter(None, ready):
                self._receive(clients[number])
            if 0 in ready and not self._read_answers():
                return
            if self._every_project:
                self._join_new_sessions()

    def _join_new_sessions(self) -> None:
        for record in live_sessions(self._locations):
            if record.pid in self._tried:
                continue
            locations = self._locations.at(record.project)
            try:
                if (client := Client.attach(locations, "prompts", name=_NAME)) is None:
                    continue
                self._sessions[client], self._prefixes[client] = locations, f"{record.pid}-"
            except SandgateError as error:
                complain(f"{record.project}: {error.message}")
            self._tried.add(record.pid)

    def _receive(self, client: Client) -> None:
        try:
            message = client.receive()
        except SessionError:
            if not self._every_project:
                raise SessionError("The session ended. Run `sandgate prompts` again.") from None
            client.close()
            del self._sessions[client], self._prefixes[client]
            self._shown = {name: place for name, place in self._shown.items() if place[0] is not client}
        else:
            self._on_event(client, read_event(message))

    def _read_answers(self) -> bool:
        """False once stdin has closed."""
        data = os.read(0, 65536)
        self._answers.feed(data or b"\n")
        while (line := self._answers.take()) is not None:
            if line.strip():
                self._answer(line)
        return bool(data)

    def _on_event(self, client: Client, event: Event | None) -> None:
        prefix = self._prefixes.get(client, "")
        if isinstance(event, PromptClosed):
            self._shown.pop(prefix + event.prompt, None)
        elif isinstance(event, PromptShown) and (name := prefix + event.prompt.id) not in self._shown:
            self._shown[name] = client, event.prompt.id
            self._output.json({**_request(event.prompt, self._sessions[client]), "id": name})

    def _answer(self, line: bytes) -> None:
        """A bad answer is reported, and leaves its request open."""
        name = None
        try:
            answer = wire.decode(line)
            if not isinstance(answer.get("id"), str | int) or "answer" not in answer:
                raise UsageError('An answer needs "id" and "answer", as in {"id":"7","answer":"session"}.')
            name = str(answer["id"])
            given = GiveAnswer.from_wire({**answer, "prompt": name})
            if name in self._shown:
                client, given.prompt = self._shown[name]
            elif self._every_project:
                raise UsageError(f"Prompt {name} is not waiting for you. It may have been answered already.")
            else:
                [client] = self._sessions
            client.ask(given)
        except SandgateError as error:
            self._output.json({"event": "error", "id": name, "message": error.message})


def _request(prompt: Prompt, locations: Locations) -> dict[str, object]:
    def absolute(rule: str) -> str:
        start, slash, rest = rule.partition("/")
        folder = {"~": locations.home, ".": locations.project}.get(start)
        return rule if folder is None else escape_glob(folder) + slash + rest

    if prompt.action in (Action.READ, Action.WRITE):
        prompt.rule, prompt.deny_rule = absolute(prompt.rule), absolute(prompt.deny_rule)
        prompt.steps = list(map(absolute, prompt.steps))
    for opened in prompt.opens:
        opened.rule = absolute(opened.rule)
    fields = {**prompt.model_dump(), "project": locations.project}
    extra = {name: fields[name] for name in _EXTRA if fields[name]}
    return {"event": "request", **{name: fields[name] for name in _ALWAYS}, **extra}
