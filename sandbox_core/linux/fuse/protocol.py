"""The part of the kernel's FUSE protocol (version 7.31, `linux/fuse.h`) that the gate speaks."""

import os
import stat
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

ROOT = 1


class Op(IntEnum):
    LOOKUP = 1
    FORGET = 2
    GETATTR = 3
    SETATTR = 4
    READLINK = 5
    SYMLINK = 6
    MKNOD = 8
    MKDIR = 9
    UNLINK = 10
    RMDIR = 11
    RENAME = 12
    LINK = 13
    OPEN = 14
    READ = 15
    STATFS = 17
    RELEASE = 18
    SETXATTR = 21
    REMOVEXATTR = 24
    INIT = 26
    OPENDIR = 27
    READDIR = 28
    RELEASEDIR = 29
    ACCESS = 34
    CREATE = 35
    INTERRUPT = 36
    BATCH_FORGET = 42
    RENAME2 = 45


# Where the name starts in each call that would change a folder.
NAME_OFFSETS = {
    Op.SYMLINK: 0,
    Op.UNLINK: 0,
    Op.RMDIR: 0,
    Op.MKDIR: 8,
    Op.RENAME: 8,
    Op.LINK: 8,
    Op.MKNOD: 16,
    Op.CREATE: 16,
    Op.RENAME2: 16,
}

_ASYNC_READ = 1 << 0
_ATOMIC_TRUNCATE = 1 << 3
# Every read first asks for attributes, which is where a revoked file is refused though it is cached.
_AUTO_INVALIDATE = 1 << 12
# Without it, a held listing would stop every look-up in its folder.
_PARALLEL_FOLDER_CALLS = 1 << 18
_FEATURES = _ASYNC_READ | _ATOMIC_TRUNCATE | _AUTO_INVALIDATE | _PARALLEL_FOLDER_CALLS
_DIRECT_IO = 1
_GETATTR_HAS_HANDLE = 1

_CALL = struct.Struct("=IIQQIII4x")
_REPLY = struct.Struct("=IiQ")
_ATTRIBUTES = struct.Struct("=QQQqqqIIIIIIIII4x")
_ENTRY = struct.Struct("=QQQQII")
_FOLDER_ENTRY = struct.Struct("=QQII")
_BILLION = 10**9


class FuseCall(NamedTuple):
    op: int
    unique: int
    node: int
    # The calling thread, as the session's PID namespace numbers it.
    thread: int
    body: bytes

    @classmethod
    def parse(cls, message: bytes) -> "FuseCall":
        _, op, unique, node, _, _, thread = _CALL.unpack_from(message)
        return cls(op, unique, node, thread, message[_CALL.size :])

    def name(self, offset: int = 0) -> str:
        return os.fsdecode(self.body[offset : self.body.index(0, offset)])

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack_from("=" + layout, self.body)

    def forgotten(self) -> list[tuple[int, int]]:
        """Pairs of a node and a count of look-ups."""
        if self.op == Op.FORGET:
            return [(self.node, self.numbers("Q")[0])]
        return list(struct.iter_unpack("=QQ", self.body[8:]))

    def getattr_handle(self) -> int | None:
        flags, _, handle = self.numbers("IIQ")
        return handle if flags & _GETATTR_HAS_HANDLE else None


class FolderEntry(NamedTuple):
    name: bytes
    inode: int
    kind: int


def reply(unique: int, body: bytes = b"", error: int = 0) -> list[bytes]:
    return [_REPLY.pack(_REPLY.size + len(body), -error, unique), body]


def greeting(call: FuseCall) -> bytes:
    _, minor, read_ahead, offered = call.numbers("IIII")
    return struct.pack("=IIIIHHII36x", 7, min(minor, 31), read_ahead, offered & _FEATURES, 16, 12, 4096, 1)


def inode_number(device: int, inode: int) -> int:
    """The mirror is one device, so the host's go in the high bits. git keeps only the low ones."""
    return (inode ^ (device << 40)) & (2**64 - 1)


def attributes(found: os.stat_result) -> bytes:
    seconds, nanoseconds = zip(
        *(divmod(time, _BILLION) for time in (found.st_atime_ns, found.st_mtime_ns, found.st_ctime_ns)),
        strict=True,
    )
    size = (inode_number(found.st_dev, found.st_ino), found.st_size, found.st_blocks)
    owner = (found.st_mode, found.st_nlink, found.st_uid, found.st_gid)
    return _ATTRIBUTES.pack(*size, *seconds, *nanoseconds, *owner, 0, found.st_blksize)


def blank_attributes(node: int, kind: int) -> bytes:
    """For a path that has to be there, but whose size and times are none of the command's business."""
    mode = kind | (0o111 if kind == stat.S_IFDIR else 0)
    return _ATTRIBUTES.pack(2**63 + node, *[0] * 8, mode, 1, os.getuid(), os.getgid(), 0, 4096)


def entry(node: int, packed: bytes, name_seconds: int, attribute_seconds: int) -> bytes:
    return _ENTRY.pack(node, 0, name_seconds, attribute_seconds, 0, 0) + packed


def remembered_miss(seconds: int) -> bytes:
    return entry(0, bytes(_ATTRIBUTES.size), seconds, 0)


def attribute_reply(packed: bytes, seconds: int) -> bytes:
    return struct.pack("=QI4x", seconds, 0) + packed


def opened(handle: int, *, uncached: bool = False) -> bytes:
    return struct.pack("=QI4x", handle, _DIRECT_IO if uncached else 0)


def listing(entries: Sequence[FolderEntry], start: int, room: int) -> bytes:
    packed = bytearray()
    for index in range(start, len(entries)):
        name, inode, kind = entries[index]
        record = _FOLDER_ENTRY.pack(inode, index + 1, len(name), kind >> 12) + name + bytes(-len(name) % 8)
        if len(packed) + len(record) > room:
            break
        packed += record
    return bytes(packed)


def volume(found: os.statvfs_result) -> bytes:
    counts = (found.f_blocks, found.f_bfree, found.f_bavail, found.f_files, found.f_ffree)
    return struct.pack("=QQQQQIII28x", *counts, found.f_bsize, found.f_namemax, found.f_frsize)
