"""Sandgate for Python programs. `sandbox_core` exports what is here; see docs/library.md."""

import contextlib
import os
import threading
from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from .errors import PromptClosedError, SessionEndedError, UsageError
from .locations import Locations
from .policy.model import Policy
from .policy.types import Action, Answer, Decision, Request
from .protocol import wire
from .protocol.client import Client
from .protocol.events import OutputChunk, PromptClosed, PromptShown, read_event
from .protocol.replies import Prompt
from .protocol.requests import Ask, Cancel, GiveAnswer, Reply, Run, SessionRequest
from .session.approval.rules import typed_request
from .session.offline import load

Approver = Callable[[Prompt], Answer | str | tuple[Answer | str, str]]


def load_policy(project: str | os.PathLike[str] = ".", flags: Sequence[str] = ()) -> Policy:
    """The policy in the project's and the user's files, without session grants. It starts nothing."""
    locations = Locations(project)
    locations.require_project()
    return load(locations, flags)


def request_for(policy: Policy, action: Action | str, target: str | os.PathLike[str]) -> Request:
    """A request for `decide()`, with the target as `sandgate check` takes it."""
    if action not in list(Action):
        raise UsageError(f"The action is one of {', '.join(Action)}, not {action!r}.")
    return typed_request(policy, Action(action), os.fspath(target))


@dataclass(frozen=True)
class Result:
    # The exit status, or minus the signal that ended the command.
    status: int
    stdout: bytes
    stderr: bytes
    # What was refused, and why. Empty if nothing was.
    footer: str
    timed_out: bool


class Sandbox:
    """A connection to the project's session, which it starts if need be. It runs one command at a time."""

    def __init__(
        self,
        project: str | os.PathLike[str] = ".",
        approver: Approver | None = None,
        flags: Sequence[str] = (),
        name: str = "library",
    ) -> None:
        self._locations = Locations(project)
        self._approver = approver
        self._lock = threading.Lock()
        self._client = Client.connect(
            self._locations, "library", name=name, flags=list(flags), can_prompt=approver is not None
        )

    def run(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Result:
        """Run a line in bash, or a list of arguments as it is. A relative `cwd` starts at the project."""
        what = {"shell": command} if isinstance(command, str) else {"argv": [os.fspath(a) for a in command]}
        folder = os.path.join(self._locations.project, cwd or "").rstrip("/") or "/"
        variables = dict(os.environ if env is None else env)
        # The caller's values are checked as a client's are, so that a bad one is a UsageError.
        asked = Run.from_wire({**what, "cwd": folder, "env": variables, "timeout": timeout})
        output = {"stdout": bytearray(), "stderr": bytearray()}
        done = self._perform(asked, output)
        return Result(
            done.status, bytes(output["stdout"]), bytes(output["stderr"]), done.footer, done.timed_out
        )

    def ask(
        self,
        action: Action | str,
        target: str | os.PathLike[str],
        *,
        label: str = "",
        detail: str | None = None,
    ) -> Decision:
        """Decide something that the caller will do itself, and wait for the user if the policy asks."""
        fields = {"action": action, "target": os.fspath(target), "label": label, "detail": detail}
        verdict = self._perform(Ask.from_wire(fields), {})
        return Decision(verdict.decision, verdict.rule, verdict.source, verdict.reason, verdict.ground)

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _perform(self, asked: SessionRequest[Reply], output: dict[str, bytearray]) -> Reply:
        with self._lock:
            request = self._client.post(asked)
            try:
                return asked.read_reply(self._collect(request, output))
            except BaseException:
                self._abandon(request)
                raise

    def _collect(self, request: int, output: dict[str, bytearray]) -> Mapping[str, object]:
        prompts: dict[str, Prompt] = {}
        while True:
            message = self._client.receive()
            match read_event(message):
                case OutputChunk() as chunk if chunk.request == request:
                    output[chunk.stream] += b64decode(chunk.data)
                case PromptShown(prompt=prompt):
                    prompts[prompt.id] = prompt
                case PromptClosed(prompt=prompt_id):
                    prompts.pop(prompt_id, None)
                case None if message.get("id") == request:
                    return wire.result_of(message)
            # One grant may close other prompts, so hear the session out before asking again.
            if prompts and not self._client.pending():
                self._put_to_approver(next(iter(prompts.values())))

    def _put_to_approver(self, prompt: Prompt) -> None:
        assert self._approver
        reply = self._approver(prompt)
        answer, rule = reply if isinstance(reply, tuple) else (reply, None)
        # The panel may have been quicker, which is no fault of the approver's.
        with contextlib.suppress(PromptClosedError):
            self._client.ask(GiveAnswer.from_wire({"prompt": prompt.id, "answer": answer, "rule": rule}))

    def _abandon(self, request: int) -> None:
        with contextlib.suppress(SessionEndedError):
            self._client.post(Cancel(request=request))
