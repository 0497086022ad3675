"""A recording's working state, laid out so that the guard's C code can share it. See `recording.h`."""

import ctypes
import os
import time
from ctypes import POINTER, c_char, c_char_p, c_int32, c_int64, c_uint64
from functools import lru_cache

from .kept import kept_numbers

_FREE, _VACATED = 0, 1
_FIRST_CAPACITY = 1024
_MASK = 2**64 - 1
_SPREAD = 0x9E3779B97F4A7C15
_PATH_MAX = 4096

# Folders, each with a final slash, and whether what is below is recorded. The first that fits decides.
Scope = tuple[tuple[str, bool], ...]


class _Area(ctypes.Structure):
    _fields_ = (("prefix", c_char_p), ("size", c_int32), ("recorded", c_int32))


@lru_cache(maxsize=16)
def pack_scope(scope: Scope) -> "ctypes.Array[_Area]":
    areas = [_Area(os.fsencode(prefix), len(os.fsencode(prefix)), recorded) for prefix, recorded in scope]
    return (_Area * (len(areas) + 1))(*areas)


class Ledger(ctypes.Structure):
    """Its table holds the files that need no keeping: the command made them, or they have been kept."""

    _fields_ = (
        # C touches nothing below unless it has set `busy` and then found `open` set.
        ("open", c_int32),
        ("busy", c_int32),
        # C could not write to the journal.
        ("failed", c_int32),
        ("journal", c_int32),
        ("kept", c_int32),
        ("length", c_int64),
        ("longest", c_int64),
        # Bytes: what may still be kept, and the most for one file.
        ("room", c_int64),
        ("largest", c_int64),
        ("last_kept", c_int64),
        ("slots", POINTER(c_uint64)),
        ("capacity", c_uint64),
        ("used", c_uint64),
        ("scope", POINTER(_Area)),
        ("last_folder", c_char * _PATH_MAX),
    )

    def start(self, journal: int, kept: int, room: int, largest: int, longest: int) -> None:
        self.journal, self.kept, self.room, self.largest, self.longest = journal, kept, room, largest, longest
        self.length = os.fstat(journal).st_size
        self.last_kept = max(kept_numbers(kept), default=0) if self.length else 0
        self.last_folder, self.failed = b"", 0
        self._resize(_FIRST_CAPACITY, [])
        self.open = 1

    def stop(self) -> None:
        """Returns once C has left it."""
        self.open = 0
        # The system call also keeps the store above from passing the load below.
        os.sched_yield()
        while self.busy:
            time.sleep(0.0002)

    def has(self, device: int, inode: int) -> bool:
        return bool(self.slots[self._find(_key(device, inode))])

    def add(self, device: int, inode: int) -> None:
        index = self._find(key := _key(device, inode))
        self.used += not self.slots[index]
        self.slots[index] = key

    def drop(self, device: int, inode: int) -> None:
        """The number may go to someone else's file."""
        if self.slots[index := self._find(_key(device, inode))]:
            self.slots[index] = _VACATED

    def make_room(self) -> None:
        """C hands a call over once the table is half full."""
        if self.used * 2 >= self.capacity:
            keys = [key for key in self.slots[: self.capacity] if key > _VACATED]
            self._resize(max(_FIRST_CAPACITY, 16 << len(keys).bit_length()), keys)

    def _resize(self, capacity: int, keys: list[int]) -> None:
        slots = (c_uint64 * capacity)()
        self.slots, self.capacity, self.used = slots, capacity, len(keys)
        for key in keys:
            index = key >> 32 & capacity - 1
            while slots[index]:
                index = index + 1 & capacity - 1
            slots[index] = key

    def _find(self, key: int) -> int:
        slots, last = self.slots, self.capacity - 1
        index: int = key >> 32 & last
        while slots[index] not in (_FREE, key):
            index = index + 1 & last
        return index


def _key(device: int, inode: int) -> int:
    return max((inode + device * _SPREAD) * _SPREAD & _MASK, _VACATED + 1)
