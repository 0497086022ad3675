"""Sends that may carry an address. A datagram needs no connect() to reach any socket it can name."""

import ctypes
import errno
import os
import signal
import socket
import struct

from .. import syscalls
from ..syscalls import failure
from .call import LET_THROUGH, Handler, TrappedCall, Wait
from .caller import signed
from .filters import NETLINK_SOCK_DIAG
from .sockets import (
    Borrowed,
    blocked,
    borrow_socket,
    checked_destination,
    keeps_descriptors,
    read_address,
    require_datagrams,
)

MAX_SEND = 1 << 20
MAX_PIECES = 1024
MAX_CONTROL = 1 << 16
# name, name length, pieces, their count, control data and its length.
_HEADER = struct.Struct("=QI4xQQQQ8x")
_BATCH_STRIDE = _HEADER.size + 8
_CONTROL = struct.Struct("=Qii")
_NETLINK_HEADER = struct.Struct("=IH10x")
_NETLINK_GET, _SOCK_DIAG_BY_FAMILY = 2, 20


def _borrow_unless_harmless(call: TrappedCall, number: int) -> Borrowed | None:
    """A stream ignores addresses. That settles it, if nobody can swap the descriptor meanwhile."""
    alone = keeps_descriptors(call)
    sock = borrow_socket(call, number)
    return None if alone and sock.kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET) else sock


def _sendto(
    call: TrappedCall, number: int, data: int, size: int, flags: int, name: int, name_size: int
) -> int:
    if (sock := _borrow_unless_harmless(call, number)) is None:
        return LET_THROUGH
    address = read_address(call, name, name_size) if signed(name_size) else b""
    return _send(call, sock, address, [(data, size)], b"", flags)


def _sendmsg(call: TrappedCall, number: int, header: int, flags: int, *_: int) -> int:
    sock = _borrow_unless_harmless(call, number)
    return LET_THROUGH if sock is None else _send_described(call, sock, header, flags)


def _sendmmsg(call: TrappedCall, number: int, headers: int, count: int, flags: int, *_: int) -> int:
    if (sock := _borrow_unless_harmless(call, number)) is None:
        return LET_THROUGH
    count = min(count & 0xFFFFFFFF, MAX_PIECES)
    if sock.kind == socket.SOCK_STREAM:  # A short send must be the last.
        count = min(count, 1)
    for index in range(count):
        header = headers + index * _BATCH_STRIDE
        try:
            sent = _send_described(call, sock, header, flags | (socket.MSG_DONTWAIT if index else 0))
        except (OSError, Wait) as stop:
            if not index:
                raise
            if isinstance(stop, Wait) and stop.answer is not None:
                stop.answer.cancel()
            return index
        call.write(header + _HEADER.size, struct.pack("I", sent))
    return count


def _send_described(call: TrappedCall, sock: Borrowed, header: int, flags: int) -> int:
    name, name_size, pieces, count, control, control_size = _HEADER.unpack(call.read(header, _HEADER.size))
    if count > MAX_PIECES or control_size > MAX_CONTROL:
        raise failure(errno.EMSGSIZE)
    address = read_address(call, name, name_size) if name and name_size else b""
    spans = list(struct.iter_unpack("QQ", call.read(pieces, 16 * count)))
    extras = b"" if call.progress else _translated(call, call.read(control, control_size))
    return _send(call, sock, address, spans, extras, flags)


def _translated(call: TrappedCall, control: bytes) -> bytes:
    """Control data with the guard's descriptor numbers, and without credentials that are not its own."""
    translated, offset = b"", 0
    while offset + _CONTROL.size <= len(control):
        length, level, kind = _CONTROL.unpack_from(control, offset)
        if not _CONTROL.size <= length <= len(control) - offset:
            raise failure(errno.EINVAL)
        data = control[offset + _CONTROL.size : offset + length]
        offset += length + -length % 8
        if (level, kind) == (socket.SOL_SOCKET, socket.SCM_CREDENTIALS):
            continue
        if (level, kind) == (socket.SOL_SOCKET, socket.SCM_RIGHTS):
            numbers = struct.unpack_from(f"{len(data) // 4}i", data)
            data = b"".join(struct.pack("i", call.keep(call.caller.borrow(number))) for number in numbers)
        translated += _CONTROL.pack(_CONTROL.size + len(data), level, kind) + data + bytes(-len(data) % 8)
    return translated


def _gather(call: TrappedCall, spans: list[tuple[int, int]], skip: int) -> bytes:
    pieces, room = [], MAX_SEND
    for address, size in spans:
        if (address + size) >> 64:
            raise failure(errno.EFAULT)
        skipped = min(skip, size)
        taken = min(size - skipped, room)
        skip, room = skip - skipped, room - taken
        if taken:
            pieces.append(call.read(address + skipped, taken))
    return b"".join(pieces)


def _send(
    call: TrappedCall,
    sock: Borrowed,
    address: bytes,
    spans: list[tuple[int, int]],
    control: bytes,
    flags: int,
) -> int:
    total = sum(size for _, size in spans)
    if total > MAX_SEND and sock.kind != socket.SOCK_STREAM:
        raise failure(errno.EMSGSIZE)
    if sock.kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
        address = b""
    elif address:
        address = checked_destination(call, sock, address)
    elif sock.family in (socket.AF_INET, socket.AF_INET6):
        require_datagrams(call)
    data = _gather(call, spans, call.progress)
    if sock.family == socket.AF_NETLINK:
        _require_queries_only(data, syscalls.socket_option(sock.descriptor, socket.SO_PROTOCOL))
    waits = not flags & socket.MSG_DONTWAIT and os.get_blocking(sock.descriptor)
    try:
        sent = call.progress + _send_now(sock, address, data, control, signed(flags))
    except OSError as error:
        if error.errno == errno.EAGAIN and waits:
            raise blocked(sock, errno.EAGAIN) from None
        if call.progress:
            return call.progress
        if error.errno == errno.EPIPE and not flags & socket.MSG_NOSIGNAL:
            syscalls.call("tgkill", call.caller.process(), call.thread, signal.SIGPIPE)
        raise
    if waits and sent < total:
        call.progress = sent
        raise blocked(sock, errno.EAGAIN)
    return sent


def _send_now(sock: Borrowed, address: bytes, data: bytes, control: bytes, flags: int) -> int:
    def at(content: bytes) -> int:
        return (ctypes.cast(ctypes.c_char_p(content), ctypes.c_void_p).value or 0) if content else 0

    piece = struct.pack("QQ", at(data), len(data))
    header = _HEADER.pack(at(address), len(address), at(piece), 1, at(control), len(control))
    flags = flags & ~syscalls.MSG_ZEROCOPY | socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL
    return syscalls.call("sendmsg", sock.descriptor, header, flags)


def _require_queries_only(data: bytes, protocol: int) -> None:
    """The guard owns the sandbox's namespaces, so the kernel would let it reconfigure their network."""
    offset = 0
    while offset + _NETLINK_HEADER.size <= len(data):
        length, kind = _NETLINK_HEADER.unpack_from(data, offset)
        is_query = kind & 3 == _NETLINK_GET or (protocol, kind) == (NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY)
        if not is_query or length < _NETLINK_HEADER.size:
            raise failure(errno.EPERM)
        offset += length + -length % 4


HANDLERS: dict[str, Handler] = {"sendto": _sendto, "sendmsg": _sendmsg, "sendmmsg": _sendmmsg}
