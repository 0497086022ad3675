"""The FUSE messages that a writable file system needs, beyond those of the read-only gate."""

import os
import struct

from ....linux.fuse import protocol

WRITE = 16
FSYNC = 20
MAX_WRITE = 1 << 20

NUMBER = struct.Struct("=Q")
# The flags of an open, a mask for access(), a mode for mkdir, or a count of bytes.
WORD = struct.Struct("=I4x")
# Flags, mode.
CREATE_IN = struct.Struct("=II8x")
MKNOD_IN = struct.Struct("=I12x")
# Handle, offset, size.
TRANSFER_IN = struct.Struct("=QQI20x")
# Valid fields, handle, size, access and modification seconds, their nanoseconds, mode, uid, gid.
SETATTR_IN = struct.Struct("=I4xQQ8xqq8xII4xI4xII4x")
SET_MODE, SET_UID, SET_GID, SET_SIZE, SET_ATIME, SET_MTIME, SET_HANDLE = (1 << bit for bit in range(7))

_ENTRY = struct.Struct("=Q8xQQII")
_VALIDITY = struct.Struct("=QI4x")
# The last fields of a file's attributes: uid, gid and the size of a block.
_OWNER = struct.Struct("=II4xI4x")

_ATOMIC_TRUNCATE, _BIG_WRITES, _AUTO_INVALIDATE, _PARALLEL_LOOKUPS, _MAX_PAGES = (3, 5, 12, 18, 22)
# Long enough to serve the calls that follow a lookup, and too short to hide an edit on the host.
_FRESH_NANOSECONDS = 20_000_000
# Programs size their buffers by it, and each write is a round trip.
_BLOCK = 1 << 16


def greeting(call: protocol.FuseCall) -> bytes:
    _, _, read_ahead, offered = call.numbers("IIII")
    bits = (_ATOMIC_TRUNCATE, _BIG_WRITES, _AUTO_INVALIDATE, _PARALLEL_LOOKUPS, _MAX_PAGES)
    flags = offered & sum(1 << bit for bit in bits)
    return struct.pack("=IIIIHHIIH34x", 7, 31, read_ahead, flags, 12, 9, MAX_WRITE, 1, MAX_WRITE >> 12)


def entry(node: int, found: os.stat_result, owner: tuple[int, int], seconds: int) -> bytes:
    return _ENTRY.pack(node, seconds, 0, _FRESH_NANOSECONDS, _FRESH_NANOSECONDS) + _owned(found, owner)


def attributes(found: os.stat_result, owner: tuple[int, int]) -> bytes:
    return _VALIDITY.pack(0, _FRESH_NANOSECONDS) + _owned(found, owner)


def _owned(found: os.stat_result, owner: tuple[int, int]) -> bytes:
    return protocol.attributes(found)[: -_OWNER.size] + _OWNER.pack(*owner, _BLOCK)
