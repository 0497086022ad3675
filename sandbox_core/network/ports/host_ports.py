"""Which TCP ports are listened on, asked of Linux's sock_diag.

It answers in microseconds, where /proc/net/tcp walks every socket of the machine.
"""

import socket
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass

NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_REQUEST_DUMP = 0x301
_ERROR, _DONE = 2, 3
_STATE_LISTEN = 10
# nlmsghdr; inet_diag_req_v2 with an empty socket id; and inet_diag_msg's port, address and inode.
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.Struct("=BBxxI48x")
_REPLY = struct.Struct("=4x2s2x16s44xI")


@dataclass(frozen=True, slots=True)
class ListeningPort:
    address: str
    port: int
    inode: int

    def answers_at(self, address: str) -> bool:
        return self.address in (address, "::") or (self.address == "0.0.0.0" and ":" not in address)


def host_listeners() -> list[ListeningPort] | None:
    """None where the system does not say."""
    if sys.platform != "linux":
        return None
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as channel:
            return listeners_seen_by(channel)
    except OSError:
        return None


def listeners_seen_by(channel: socket.socket) -> list[ListeningPort]:
    """The listeners of the namespace in which this sock_diag socket was made. Raises OSError."""
    return [*_dump(channel, socket.AF_INET), *_dump(channel, socket.AF_INET6)]


def _dump(channel: socket.socket, family: socket.AddressFamily) -> Iterator[ListeningPort]:
    header = _HEADER.pack(_HEADER.size + _REQUEST.size, _SOCK_DIAG_BY_FAMILY, _REQUEST_DUMP, 0, 0)
    channel.send(header + _REQUEST.pack(family, socket.IPPROTO_TCP, 1 << _STATE_LISTEN))
    while True:
        data, offset = channel.recv(64 * 1024), 0
        while offset < len(data):
            length, kind, *_ = _HEADER.unpack_from(data, offset)
            body = offset + _HEADER.size
            if kind in (_DONE, _ERROR):
                if kind == _ERROR or any(data[body : body + 4]):
                    raise OSError("sock_diag is not available")
                return
            port, packed, inode = _REPLY.unpack_from(data, body)
            address = socket.inet_ntop(family, packed[:4] if family == socket.AF_INET else packed)
            yield ListeningPort(address.removeprefix("::ffff:"), int.from_bytes(port), inode)
            offset += (length + 3) & ~3
