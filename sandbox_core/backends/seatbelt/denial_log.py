"""Seatbelt's denials, from the system's log. That is best effort: it is late, and drops repeats."""

import json
import os
import re
import secrets
import subprocess
import threading
from collections.abc import Iterable, Iterator

from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.types import Action, Request

MAX_DENIALS = 200

_DENIAL = re.compile(
    r"\A(?>.*?deny\(\d+\) (?P<operation>[a-z*-]+) (?=/))(?P<path>.*)\n(?P<tag>\w+)$", re.DOTALL
)
# Ends `log` when the session's end of the pipe closes, however that comes about.
_WHILE_SESSION_LIVES = '"$@" </dev/null & read -r _; kill "$!"'
# Nearly every program on macOS tries these, and does without.
_INCIDENTAL = re.compile(
    r"^/dev/|/\.CFUserTextEncoding$|/Library/(Managed )?Preferences(/|$)|^/private/var/db/"
)

# An operation and its path.
Denial = tuple[str, str]


class DenialLog:
    def __init__(self, program: str) -> None:
        self._prefix = f"sandgate{secrets.token_hex(6)}x"
        self._denials: dict[str, dict[Denial, None]] = {}
        predicate = f'eventMessage CONTAINS "{self._prefix}"'
        self._stream = subprocess.Popen(
            [
                "/bin/sh",
                "-c",
                _WHILE_SESSION_LIVES,
                "sh",
                program,
                "stream",
                "--style",
                "ndjson",
                "--predicate",
                predicate,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, name="seatbelt-log", daemon=True)
        self._reader.start()

    def watch(self) -> str:
        """A tag for one command's profile."""
        tag = self._prefix + secrets.token_hex(4)
        self._denials[tag] = {}
        return tag

    def take(self, tag: str) -> list[Denial]:
        return list(self._denials.pop(tag, ()))

    def close(self) -> None:
        assert self._stream.stdin
        self._stream.stdin.close()
        self._stream.wait()
        self._reader.join()

    def _read(self) -> None:
        assert self._stream.stdout
        with self._stream.stdout as lines:
            for line in lines:
                try:
                    found = _DENIAL.search(json.loads(line)["eventMessage"])
                except (ValueError, KeyError, TypeError):  # `log` also prints a heading and notices
                    continue
                if (
                    found
                    and (noted := self._denials.get(found["tag"])) is not None
                    and len(noted) < MAX_DENIALS
                ):
                    noted[found["operation"], found["path"]] = None


def refused_requests(policy: Policy, denials: Iterable[Denial]) -> Iterator[Request]:
    """The denials that the user could do something about, or should hear of."""
    for operation, path in denials:
        if _INCIDENTAL.search(path):
            continue
        if operation.startswith(("file-write", "file-link")):
            request = Request(Action.WRITE, path, folder=os.path.isdir(path))
            if operation == "file-write-create" and path.endswith("/.git"):
                # `git init`: one grant for the config lets all of it through.
                request = Request(Action.WRITE, f"{path}/config")
            elif decide(policy, request).allowed:
                request = Request(Action.WRITE, path, folder=True, subtree=True)
        elif operation.startswith(("file-read", "process-exec")) and os.path.lexists(path):
            request = Request(Action.READ, path, folder=os.path.isdir(path))
        else:
            continue
        decision = decide(policy, request)
        if not decision.allowed and decision.quiet is None:
            yield request
