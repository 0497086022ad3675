"""The framing that both ends share: one JSON object on each line. See docs/protocol.md."""

from __future__ import annotations

from ..errors import SessionError, error_from
from ..version import RELEASE
from . import quick_json

TYPE_CHECKING = False
if TYPE_CHECKING:  # `typing` is too slow to import for `sandgate run`
    from typing import Any, TypedDict

    from ..locations import Locations

    Message = dict[str, Any]

    class HelloFields(TypedDict, total=False):
        """What a client may add to its `requests.Hello`."""

        name: str
        flags: list[str]
        can_prompt: bool


VERSION = 1
MAX_LINE_BYTES = 64 * 1024 * 1024


def encode(message: Message) -> bytes:
    return quick_json.dumps(message).encode("ascii") + b"\n"


def decode(line: bytes) -> Message:
    try:
        message = quick_json.loads(line)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise SessionError("Each line must be one JSON object.")
    return message


def greeting(locations: Locations, role: str, fields: HelloFields) -> Message:
    return {
        "version": VERSION,
        "role": role,
        "global_config": locations.global_config,
        "ceiling": locations.ceiling,
        "actions": ["credential", "push"],
        **fields,
    }


def check_release(release: str | None) -> None:
    """A session keeps running the code that it started with, which may lack this release's fixes."""
    if release != RELEASE:
        raise SessionError(
            f"This project's session was started by Sandgate {release or 'of another version'}, "
            f"and this is {RELEASE}. Run `sandgate stop`, then try again."
        )


def result_of(reply: Message) -> Message:
    if "error" in reply:
        error = reply["error"]
        raise error_from(error.get("kind", ""), error.get("code"), error.get("message", ""))
    result: Message = reply["ok"]
    return result


class Lines:
    """Cuts a stream into lines, and refuses one that outgrows the limit."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = 0

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def ready(self) -> bool:
        return self._buffer.find(b"\n", self._searched) >= 0

    def take(self) -> bytes | None:
        end = self._buffer.find(b"\n", self._searched)
        if (len(self._buffer) if end < 0 else end) > MAX_LINE_BYTES:
            raise SessionError(f"A message may hold {MAX_LINE_BYTES >> 20} MiB at most.")
        if end < 0:
            self._searched = len(self._buffer)
            return None
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        self._searched = 0
        return line
