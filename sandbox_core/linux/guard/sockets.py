"""Binding, listening and connecting, which the guard does on its own copy of the caller's socket."""

import contextlib
import ctypes
import errno
import fcntl
import math
import os
import socket
import stat
import struct
from typing import NamedTuple

from ...network.base import PROXY_ADDRESS, Address, CommandNetwork
from .. import syscalls
from ..syscalls import failure
from .call import LET_THROUGH, Handler, TrappedCall, Wait
from .caller import own_link, signed
from .filters import SOCKET_TYPE_MASK
from .places import Unnamed, locate_socket
from .socket_files import UNIX, bind_to_path, require_host_socket
from .waiting import Blocked

MAX_ADDRESS = 128
_INTERNET = (socket.AF_INET, socket.AF_INET6)
_DNS_PORT = 53


class Borrowed(NamedTuple):
    descriptor: int
    family: int
    kind: int


def borrow_socket(call: TrappedCall, number: int) -> Borrowed:
    if call.context.isolation.borrows:
        descriptor = call.keep(call.caller.borrow(signed(number)))
    else:
        found = os.fstat(call.keep(call.caller.handle_of(signed(number))))
        if not stat.S_ISSOCK(found.st_mode):
            raise failure(errno.ENOTSOCK)
        if (copy := call.context.socket_copies.copy(found.st_ino)) is None:
            raise failure(errno.EISCONN)
        descriptor = call.keep(copy)
    return Borrowed(
        descriptor, *(syscalls.socket_option(descriptor, name) for name in (socket.SO_DOMAIN, socket.SO_TYPE))
    )


def keeps_descriptors(call: TrappedCall) -> bool:
    """Whether nobody can swap the caller's descriptors. Ask first: a thread could swap one and exit."""
    return not call.context.shares_descriptors and call.caller.is_only_thread()


def blocked(sock: Borrowed, error: int) -> Blocked:
    """The wait of a connect or a send, which SO_SNDTIMEO ends with `error`."""
    timeout = (ctypes.c_long * 2)()
    size = ctypes.c_uint(ctypes.sizeof(timeout))
    syscalls.call(
        "getsockopt", sock.descriptor, socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout, ctypes.byref(size)
    )
    return Blocked(timeout[0] + timeout[1] / 1e6 or math.inf, error)


def read_address(call: TrappedCall, pointer: int, size: int) -> bytes:
    if not 2 <= signed(size) <= MAX_ADDRESS:
        raise failure(errno.EINVAL)
    return call.read(pointer, signed(size))


def checked_destination(call: TrappedCall, sock: Borrowed, address: bytes) -> bytes:
    """The address to use in place of the caller's, once the policy allows it."""
    if sock.family == socket.AF_UNIX:
        return _unix_destination(call, sock, address)
    if sock.family in _INTERNET and sock.kind == socket.SOCK_STREAM:
        _admit(call, address)
    elif sock.family in _INTERNET:
        require_datagrams(call, address)
    elif sock.family != socket.AF_NETLINK or any(address[4:]):  # Only the kernel, which has address 0.
        raise failure(errno.EACCES)
    return address


def require_datagrams(call: TrappedCall, address: bytes = b"") -> None:
    if (network := _network(call)) is None:
        return
    if address[2:4] == _DNS_PORT.to_bytes(2):
        network.looked_up(call.caller.program())
    if not call.context.isolation.private_network:
        raise failure(errno.ENETUNREACH)


def _network(call: TrappedCall) -> CommandNetwork | None:
    """None if the command may use the host's network freely."""
    if call.context.gatekeeper is None:
        raise failure(errno.EACCES)
    return call.context.network


def _unix_path(address: bytes) -> str | None:
    """None for an abstract name, or for no name."""
    return os.fsdecode(address[2:].partition(b"\0")[0]) or None


def _unix_destination(call: TrappedCall, sock: Borrowed, address: bytes) -> bytes:
    if not address.startswith(UNIX):
        raise failure(errno.EINVAL)
    context, policy = call.context, call.gatekeeper.policy
    if (path := _unix_path(address)) is None:
        if (
            context.isolation.private_network
            or context.guard_group.has_abstract_name(address, sock.kind)
            or policy.network.all_unix_sockets
        ):
            return address
        raise failure(errno.ECONNREFUSED)
    try:
        place = locate_socket(call, path)
    except Unnamed:
        raise failure(errno.EACCES) from None
    handle = place.handle(call)
    found = os.fstat(handle)
    if not stat.S_ISSOCK(found.st_mode):
        raise failure(errno.ECONNREFUSED)
    if not (place.private or context.guard_group.has_socket_file(found)):
        require_host_socket(call, place, handle)
        # The session would take the guard for its user, so this does not rest on any rule.
        if policy.files.host.sealed.match(place.path):
            raise failure(errno.EACCES)
    return UNIX + own_link(handle).encode()


def _internet_address(address: bytes) -> Address:
    (family,), port = struct.unpack_from("H", address), int.from_bytes(address[2:4])
    if family not in _INTERNET:
        raise failure(errno.EAFNOSUPPORT)
    if len(address) < (16 if family == socket.AF_INET else 24):
        raise failure(errno.EINVAL)
    host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
    return host.removeprefix("::ffff:") if "." in host else host, port


def _admit(call: TrappedCall, address: bytes) -> None:
    host, port = _internet_address(address)
    if (network := _network(call)) is None or (host, port) in call.approved:
        return
    # The proxy learns the program from `_vouch()`, and looking it up twice shows in each connection's time.
    is_proxy = (host, port) == (PROXY_ADDRESS, network.proxy_port)
    answer = network.admit(host, port, None if is_proxy else call.caller.program())
    if not answer.done() or answer.cancelled() or answer.exception() or not answer.result():
        is_local = host.startswith("127.") or host in ("::1", "::", "0.0.0.0")
        raise Wait(answer, (host, port), errno.ECONNREFUSED if is_local else errno.ENETUNREACH)
    call.approved += ((host, port),)


def _connect(call: TrappedCall, number: int, pointer: int, size: int, *_: int) -> int:
    sock, address = borrow_socket(call, number), read_address(call, pointer, size)
    # AF_UNSPEC only disconnects, but that would also untie a UDP socket from loopback.
    if any(address[:2]) or (sock.family in _INTERNET and sock.kind == socket.SOCK_DGRAM):
        address = checked_destination(call, sock, address)
    flags = fcntl.fcntl(sock.descriptor, fcntl.F_GETFL)
    if flags & os.O_NONBLOCK:
        error = syscalls.connect(sock.descriptor, address)
    else:
        fcntl.fcntl(sock.descriptor, fcntl.F_SETFL, flags | os.O_NONBLOCK)
        error = syscalls.connect(sock.descriptor, address)
        if error == errno.EINPROGRESS:  # On loopback it is usually complete by now.
            error = syscalls.connect(sock.descriptor, address)
        fcntl.fcntl(sock.descriptor, fcntl.F_SETFL, flags)
        if error in (errno.EALREADY, errno.EAGAIN):
            raise blocked(sock, errno.EINPROGRESS if error == errno.EALREADY else error)
    if error in (0, errno.EINPROGRESS):
        _drop_copy(call, sock)
        _vouch(call, sock, address)
    if error:
        raise failure(error)
    return 0


def _vouch(call: TrappedCall, sock: Borrowed, address: bytes) -> None:
    network = call.context.network
    is_tcp = sock.family in _INTERNET and sock.kind == socket.SOCK_STREAM and any(address[:2])
    if is_tcp and network and _internet_address(address) == (PROXY_ADDRESS, network.proxy_port):
        network.connected(_internet_address(syscalls.socket_name(sock.descriptor)), call.caller.program())


def _port_of(sock: Borrowed) -> int:
    return int.from_bytes(syscalls.socket_name(sock.descriptor)[2:4])


def _drop_copy(call: TrappedCall, sock: Borrowed) -> None:
    if not call.context.isolation.borrows:
        call.context.socket_copies.drop(os.fstat(sock.descriptor).st_ino)


def _bind(call: TrappedCall, number: int, pointer: int, size: int, *_: int) -> int:
    sock, address = borrow_socket(call, number), read_address(call, pointer, size)
    call.context.socket_copies.sweep()
    if sock.family == socket.AF_UNIX and address.startswith(UNIX) and (path := _unix_path(address)):
        return bind_to_path(call, sock.descriptor, path)
    if sock.family in _INTERNET and sock.kind == socket.SOCK_DGRAM:
        _keep_to_loopback(call, sock)
    syscalls.call("bind", sock.descriptor, address, len(address))
    if sock.family == socket.AF_UNIX and not call.context.isolation.private_network:
        call.context.guard_group.add_abstract_name(sock.descriptor, sock.kind)
    elif sock.family in _INTERNET and sock.kind == socket.SOCK_STREAM and not any(address[2:4]):
        _report_picked(call, sock)
    return 0


def _report_picked(call: TrappedCall, sock: Borrowed) -> None:
    if call.context.network is not None:
        call.context.network.port_picked(_port_of(sock))


def _keep_to_loopback(call: TrappedCall, sock: Borrowed) -> None:
    """On the host's network, a server on 0.0.0.0 would be a way out that bypasses the proxy."""
    if _network(call) is not None and not call.context.isolation.private_network:
        # Changing the device needs a capability, so a second attempt fails even for the same one.
        with contextlib.suppress(PermissionError):
            syscalls.call("setsockopt", sock.descriptor, socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo", 2)
        if syscalls.socket_option(sock.descriptor, syscalls.SO_BINDTOIFINDEX) != syscalls.LOOPBACK_INDEX:
            raise failure(errno.EACCES)


def _listen(call: TrappedCall, number: int, backlog: int, *_: int) -> int:
    # In a network of its own, a socket that is swapped in only goes unreported, so others cannot reach it.
    may_listen_itself = call.context.isolation.private_network or keeps_descriptors(call)
    try:
        sock = borrow_socket(call, number)
    except OSError as error:
        if error.errno == errno.EISCONN:  # Its copy is gone, so it listens already.
            return 0
        raise
    if sock.family == socket.AF_UNIX and may_listen_itself:
        _drop_copy(call, sock)
        return LET_THROUGH  # SO_PEERCRED names whoever made this call.
    if sock.family in _INTERNET:
        _keep_to_loopback(call, sock)
    unbound = sock.family in _INTERNET and not _port_of(sock)
    syscalls.call("listen", sock.descriptor, signed(backlog))
    _drop_copy(call, sock)
    if unbound:
        _report_picked(call, sock)
    if sock.family in _INTERNET and call.context.network is not None:
        call.context.network.listening(_port_of(sock), os.fstat(sock.descriptor).st_ino)
    return 0


def _make_socket(call: TrappedCall, family: int, kind: int, protocol: int, *_: int) -> int:
    """Only where the guard cannot borrow. The deny filter has already vetted the arguments."""
    kind = signed(kind)
    made = call.keep(syscalls.call("socket", signed(family), kind | socket.SOCK_CLOEXEC, signed(protocol)))
    call.context.socket_copies.add(made, call.caller.process())
    return call.hand_over(made, kind & ~SOCKET_TYPE_MASK, close_first=True)


HANDLERS: dict[str, Handler] = {"connect": _connect, "bind": _bind, "listen": _listen, "socket": _make_socket}
