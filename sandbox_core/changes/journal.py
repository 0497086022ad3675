"""The journal of a running change. Python and the guard's `recording.c` both append to it.

The records of one call go in with one write. Those that announce a loss go in before the call is made,
and are cut off again if it fails, so only the last call of a journal can be in doubt.
"""

import os
import struct
from enum import IntEnum
from typing import NamedTuple

from .state import State

# Kind, whether it starts a call, the sizes of the target and the path, the kept number and the device.
# Then the numbers of a `State`. The path and a symlink's target follow.
_HEADER = struct.Struct("<BBHIIQIqqqQIII")
# Some 400,000 paths. Folding more would take the session too much memory.
MAX_BYTES = 64 << 20


class Kind(IntEnum):
    # A name in this folder is about to change.
    FOLDER = 1
    # Its mode, time or number of links is about to change.
    ALTERED = 2
    WRITTEN = 3
    REMOVED = 4
    # The two ends of a move. ARRIVED alone is a hard link.
    LEFT = 5
    ARRIVED = 6
    # It is new, or comes from where nothing is recorded.
    MADE = 7


class Record(NamedTuple):
    kind: int
    path: str
    device: int
    state: State
    kept: int = 0


def encode(records: list[Record]) -> bytes:
    parts: list[bytes] = []
    for kind, path, device, state, kept in records:
        name, target = os.fsencode(path), os.fsencode(state.target)
        parts += (
            _HEADER.pack(kind, not parts, len(target), len(name), kept, device, *state[:-1]),
            name,
            target,
        )
    return b"".join(parts)


def decode(data: bytes) -> list[tuple[int, list[Record]]]:
    """Each call's offset and records. An end that a crash has torn is left out."""
    calls: list[tuple[int, list[Record]]] = []
    offset = 0
    while (start := offset + _HEADER.size) <= len(data):
        kind, first, target_size, path_size, kept, device, *numbers = _HEADER.unpack_from(data, offset)
        middle = start + path_size
        if middle + target_size > len(data) or not Kind.FOLDER <= kind <= Kind.MADE:
            break
        if first or not calls:
            calls.append((offset, []))
        offset = middle + target_size
        numbers.append(os.fsdecode(data[middle:offset]) if target_size else "")
        calls[-1][1].append(Record(kind, os.fsdecode(data[start:middle]), device, State(*numbers), kept))
    return calls
