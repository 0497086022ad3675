"""Sandgate for Python programs. `sandbox_core` exports what is here; see docs/library.md."""

import contextlib
import os
import threading
from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from .errors import SandgateError, UsageError
from .locations import Locations
from .policy.model import Policy
from .policy.types import Action, Answer, Request
from .protocol import wire
from .protocol.client import Client
from .protocol.replies import Prompt
from .session.approval.rules import typed_request
from .session.offline import load

Approver = Callable[[Prompt], Answer | str | tuple[Answer | str, str]]


def load_policy(project: str | os.PathLike[str] = ".", flags: Sequence[str] = ()) -> Policy:
    """The policy in the project's and the user's files, without session grants. It starts nothing."""
    locations = Locations(project)
    locations.require_project()
    return load(locations, flags, locations.environ.get("PI_SANDBOX_LEVEL"))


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
    ) -> None:
        self._locations = Locations(project)
        self._approver = approver
        self._lock = threading.Lock()
        hello = {"flags": list(flags), "can_prompt": approver is not None}
        self._client = Client.connect(self._locations, "library", name="library", **hello)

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
        with self._lock:
            variables = dict(os.environ if env is None else env)
            request = self._client.send("run", (), cwd=folder, env=variables, timeout=timeout, **what)
            try:
                return self._collect(request)
            except BaseException:
                self._abandon(request)
                raise

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _collect(self, request: int) -> Result:
        output = {"stdout": bytearray(), "stderr": bytearray()}
        prompts: dict[str, Any] = {}
        while True:
            message = self._client.receive()
            match message.get("event"):
                case "output" if message["request"] == request:
                    output[message["stream"]] += b64decode(message["data"])
                case "prompt":
                    prompts[message["prompt"]["id"]] = message["prompt"]
                case "prompt_closed":
                    prompts.pop(message["prompt"], None)
                case None if message["id"] == request:
                    done = wire.result_of(message)
                    stdout, stderr = bytes(output["stdout"]), bytes(output["stderr"])
                    return Result(done["status"], stdout, stderr, done["footer"], done["timed_out"])
            # One grant may close other prompts, so hear the session out before asking again.
            if prompts and not self._client.pending():
                self._put_to_approver(Prompt.model_validate(next(iter(prompts.values()))))

    def _put_to_approver(self, prompt: Prompt) -> None:
        assert self._approver
        reply = self._approver(prompt)
        answer, rule = reply if isinstance(reply, tuple) else (reply, None)
        try:
            self._client.call("answer", prompt=prompt.id, answer=answer, rule=rule)
        except UsageError as error:
            # The panel may have been quicker, which is no fault of the approver's.
            if "is not waiting" not in error.message:
                raise

    def _abandon(self, request: int) -> None:
        with contextlib.suppress(SandgateError):
            self._client.send("cancel", request=request)
