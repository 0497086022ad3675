"""Messages between the session and its helpers: a letter, some bytes and perhaps descriptors."""

import os
import socket
import struct
from collections.abc import Sequence

# To the launcher.
MAKE_SOCKET = b"s"
MAKE_SANDBOX = b"b"
MAKE_KEEPER = b"p"
MAKE_GROUP = b"g"
ADD_MOUNTS = b"m"
REPLACE_MOUNT = b"x"
PROBE = b"t"
# To the process that it forked.
JOB = b"j"
RUN = b"r"
SIGNAL = b"k"
# To the keeper: a new sandbox; and "say when it has no process left".
WATCH = b"w"
AWAIT_EMPTY = b"a"
# From the keeper.
OCCUPIED = b"+"
SIGNALLED = b"K"
EMPTY = b"0"
# To the session.
DONE = b"D"
INIT_STARTED = b"P"
BUILT = b"M"
WATCHED = b"W"
LISTENER = b"L"
EXITED = b"X"
ENDED = b"E"
# Failures, each with its complaint. The kind decides which fix is offered.
FAILED = b"F"
BUBBLEWRAP_FAILED = b"B"
NAMESPACE_FAILED = b"N"
PROC_FAILED = b"C"
KERNEL_TOO_OLD = b"O"
# What `receive()` gives once the other end is gone.
CLOSED = b""

_MAX_INLINE_BYTES = 32 * 1024
_MAX_DESCRIPTORS = 16
_IN_FILE = b"@"


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET, 0, descriptor)
        self._socket.setblocking(True)

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        return cls(ours.detach()), cls(theirs.detach())

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def hang_up(self) -> None:
        """Wake whoever reads either end. Unlike `close()`, this is safe from another thread."""
        self._socket.shutdown(socket.SHUT_RDWR)

    def send(self, kind: bytes, data: bytes = b"", descriptors: Sequence[int] = ()) -> None:
        if len(data) > _MAX_INLINE_BYTES:
            file = memory_file(data)
            try:
                self.send(_IN_FILE, kind, [*descriptors, file])
            finally:
                os.close(file)
        elif descriptors:
            rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack(f"{len(descriptors)}i", *descriptors))
            self._socket.sendmsg([kind + data], [rights], socket.MSG_NOSIGNAL)
        else:
            # Not `sendmsg`, which the guard traps.
            self._socket.send(kind + data, socket.MSG_NOSIGNAL)

    def receive(self) -> tuple[bytes, bytes, list[int]]:
        room = socket.CMSG_SPACE(4 * _MAX_DESCRIPTORS)
        try:
            message, extras, _, _ = self._socket.recvmsg(_MAX_INLINE_BYTES + 1, room, socket.MSG_CMSG_CLOEXEC)
        except ConnectionResetError:
            return CLOSED, b"", []
        descriptors = [number for _, _, packed in extras for (number,) in struct.iter_unpack("i", packed)]
        if message[:1] != _IN_FILE:
            return message[:1], message[1:], descriptors
        with open(descriptors.pop(), "rb", buffering=0) as file:
            return message[1:], file.readall(), descriptors


def memory_file(data: bytes) -> int:
    descriptor = os.memfd_create("sandgate")
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def close_all(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
