"""The messages of the kernel's FUSE protocol (version 7.31, `linux/fuse.h`), with no I/O."""

import errno
import os
import stat
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ..syscalls import failure

ROOT = 1
# Times are in nanoseconds.
SECOND = 10**9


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
    WRITE = 16
    STATFS = 17
    RELEASE = 18
    FSYNC = 20
    SETXATTR = 21
    GETXATTR = 22
    LISTXATTR = 23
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
NAME_OFFSETS: dict[int, int] = {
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

ASYNC_READ = 1 << 0
LARGE_WRITES = 1 << 5 | 1 << 22
_ATOMIC_TRUNCATE = 1 << 3
# Every read first asks for attributes, which is where a revoked file is refused though it is cached.
_AUTO_INVALIDATE = 1 << 12
# Without it, a held listing would stop every look-up in its folder.
_PARALLEL_FOLDER_CALLS = 1 << 18
_ALWAYS_WANTED = _ATOMIC_TRUNCATE | _AUTO_INVALIDATE | _PARALLEL_FOLDER_CALLS

_DIRECT_IO = 1
_GETATTR_HAS_HANDLE = 1
_SET_MODE, _SET_UID, _SET_GID, _SET_SIZE, _SET_ATIME, _SET_MTIME, _SET_HANDLE = (1 << n for n in range(7))

_CALL = struct.Struct("=IIQQIII4x")
_TRANSFER = struct.Struct("=QQI20x")
_SETATTR = struct.Struct("=I4xQQ8xqq8xII4xI4xII4x")
_REPLY = struct.Struct("=IiQ")
_GREETING = struct.Struct("=IIIIHHIIH34x")
_ATTRIBUTES = struct.Struct("=QQQqqqIIIIIII4xI4x")
_ENTRY = struct.Struct("=Q8xQQII")
_FOLDER_ENTRY = struct.Struct("=QQII")


class MountTerms(NamedTuple):
    """What a file system asks of the kernel, beyond what every one of ours needs."""

    features: int
    background_calls: int
    max_write: int
    # The longest call that can arrive, with its header.
    max_call: int


class AttributeChange(NamedTuple):
    """None stands for what is to stay as it is."""

    mode: int | None
    uid: int | None
    gid: int | None
    size: int | None
    accessed: int | None
    modified: int | None
    handle: int | None


class FuseCall(NamedTuple):
    op: int
    unique: int
    node: int
    # The calling thread, as the session's PID namespace numbers it.
    thread: int
    body: bytes

    @classmethod
    def parse(cls, message: memoryview) -> "FuseCall":
        _, op, unique, node, _, _, thread = _CALL.unpack_from(message)
        return cls(op, unique, node, thread, bytes(message[_CALL.size :]))

    def name(self, index: int = 0) -> str:
        """A second name is the new one in a rename, and the target of a symlink."""
        return os.fsdecode(self.body[NAME_OFFSETS.get(self.op, 0) :].split(b"\0")[index])

    def attribute_name(self) -> bytes:
        return self.body[8:].split(b"\0")[0]

    def word(self, index: int = 0) -> int:
        """The flags of an open, the mask of an access() or a mode. A create has flags, then a mode."""
        word: int = struct.unpack_from("=I", self.body, 4 * index)[0]
        return word

    def subject(self) -> int:
        """A handle, the other node of a link or a rename, or the call that was interrupted."""
        number: int = struct.unpack_from("=Q", self.body)[0]
        return number

    def transfer(self) -> tuple[int, int, int]:
        """The handle, offset and size of a read, a write or a listing."""
        return _TRANSFER.unpack_from(self.body)

    def data(self) -> memoryview:
        return memoryview(self.body)[_TRANSFER.size :]

    def forgotten(self) -> list[tuple[int, int]]:
        """Pairs of a node and a count of look-ups."""
        if self.op == Op.FORGET:
            return [(self.node, self.subject())]
        return list(struct.iter_unpack("=QQ", self.body[8:]))

    def getattr_handle(self) -> int | None:
        flags, handle = struct.unpack_from("=I4xQ", self.body)
        return handle if flags & _GETATTR_HAS_HANDLE else None

    def attribute_change(self) -> AttributeChange:
        wanted, handle, size, *times, mode, uid, gid = _SETATTR.unpack_from(self.body)
        atime, mtime, atime_ns, mtime_ns = times
        return AttributeChange(
            mode if wanted & _SET_MODE else None,
            uid if wanted & _SET_UID else None,
            gid if wanted & _SET_GID else None,
            size if wanted & _SET_SIZE else None,
            atime * SECOND + atime_ns if wanted & _SET_ATIME else None,
            mtime * SECOND + mtime_ns if wanted & _SET_MTIME else None,
            handle if wanted & _SET_HANDLE else None,
        )


class FolderEntry(NamedTuple):
    name: str
    inode: int
    kind: int


def reply(unique: int, body: bytes = b"", error: int = 0) -> list[bytes]:
    return [_REPLY.pack(_REPLY.size + len(body), -error, unique), body]


def greeting(terms: MountTerms, call: FuseCall) -> bytes:
    _, minor, read_ahead, offered = struct.unpack_from("=IIII", call.body)
    features = offered & (_ALWAYS_WANTED | terms.features)
    background = (terms.background_calls, terms.background_calls * 3 // 4)
    pages = terms.max_write // 4096
    return _GREETING.pack(7, min(minor, 31), read_ahead, features, *background, terms.max_write, 1, pages)


def inode_number(device: int, inode: int) -> int:
    """A FUSE mount is one device, so the host's go in the high bits. git keeps only the low ones."""
    return (inode ^ (device << 40)) & (2**64 - 1)


def attributes(found: os.stat_result, owner: tuple[int, int] | None = None, block_size: int = 0) -> bytes:
    accessed, modified, changed = found.st_atime_ns, found.st_mtime_ns, found.st_ctime_ns
    seconds = (accessed // SECOND, modified // SECOND, changed // SECOND)
    nanoseconds = (accessed % SECOND, modified % SECOND, changed % SECOND)
    size = (inode_number(found.st_dev, found.st_ino), found.st_size, found.st_blocks)
    access = (found.st_mode, found.st_nlink, *(owner or (found.st_uid, found.st_gid)))
    return _ATTRIBUTES.pack(*size, *seconds, *nanoseconds, *access, block_size or found.st_blksize)


def blank_attributes(node: int, kind: int) -> bytes:
    """For a path that has to be there, but whose size and times are none of the command's business."""
    mode = kind | (0o111 if kind == stat.S_IFDIR else 0)
    return _ATTRIBUTES.pack(2**63 + node, *[0] * 8, mode, 1, os.getuid(), os.getgid(), 4096)


def entry(node: int, packed: bytes, name_lasts: int, attributes_last: int) -> bytes:
    seconds = (name_lasts // SECOND, attributes_last // SECOND)
    return _ENTRY.pack(node, *seconds, name_lasts % SECOND, attributes_last % SECOND) + packed


def remembered_miss(lasts: int) -> bytes:
    return entry(0, bytes(_ATTRIBUTES.size), lasts, 0)


def attribute_reply(packed: bytes, lasts: int) -> bytes:
    return struct.pack("=QI4x", *divmod(lasts, SECOND)) + packed


def opened(handle: int, *, uncached: bool = False) -> bytes:
    return struct.pack("=QI4x", handle, _DIRECT_IO if uncached else 0)


def extended_attributes(data: bytes, room: int) -> bytes:
    """With no room, the caller asks only for the size."""
    if room and len(data) > room:
        raise failure(errno.ERANGE)
    return data if room else written(len(data))


def written(count: int) -> bytes:
    return struct.pack("=I4x", count)


def listing(entries: Sequence[FolderEntry], start: int, room: int) -> bytes:
    packed = bytearray()
    for index in range(start, len(entries)):
        text, inode, kind = entries[index]
        name = os.fsencode(text)
        record = _FOLDER_ENTRY.pack(inode, index + 1, len(name), kind >> 12) + name + bytes(-len(name) % 8)
        if len(packed) + len(record) > room:
            break
        packed += record
    return bytes(packed)


def volume(found: os.statvfs_result) -> bytes:
    counts = (found.f_blocks, found.f_bfree, found.f_bavail, found.f_files, found.f_ffree)
    return struct.pack("=QQQQQIII28x", *counts, found.f_bsize, found.f_namemax, found.f_frsize)
