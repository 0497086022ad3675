"""Looking up a name, and connecting to addresses that have been checked."""

import errno
import os
import select
import socket
import time
from collections.abc import Callable, Sequence

CONNECT_SECONDS = 30
MAX_ADDRESSES = 16

# RFC 8305: try the next address after this long, so that broken IPv6 costs a moment, not a timeout.
_HEAD_START_SECONDS = 0.25

# Both raise OSError.
Resolver = Callable[[str], Sequence[str]]
Dialer = Callable[[Sequence[str], int], socket.socket]


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def resolve(host: str) -> list[str]:
    found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


def dial(
    addresses: Sequence[str],
    port: int,
    make_socket: Callable[[socket.AddressFamily], socket.socket] = socket.socket,
) -> socket.socket:
    """Connect to whichever address answers first."""
    untried = _alternating_families(addresses)
    attempts: dict[int, socket.socket] = {}
    poller = select.poll()
    deadline = time.monotonic() + CONNECT_SECONDS
    failure = OSError(errno.EHOSTUNREACH, "it has no address")
    try:
        while untried or attempts:
            if untried:
                try:
                    attempt = _begin(untried.pop(0), port, make_socket)
                except OSError as error:
                    failure = error
                    continue
                attempts[attempt.fileno()] = attempt
                poller.register(attempt, select.POLLOUT)
            if (remaining := deadline - time.monotonic()) <= 0:
                raise TimeoutError(errno.ETIMEDOUT, os.strerror(errno.ETIMEDOUT))
            for descriptor, _ in poller.poll(1000 * (_HEAD_START_SECONDS if untried else remaining)):
                attempt = attempts.pop(descriptor)
                if not (code := attempt.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)):
                    return attempt
                failure = OSError(code, os.strerror(code))
                poller.unregister(descriptor)
                attempt.close()
        raise failure
    finally:
        for attempt in attempts.values():
            attempt.close()


def _begin(
    address: str, port: int, make_socket: Callable[[socket.AddressFamily], socket.socket]
) -> socket.socket:
    attempt = make_socket(family_of(address))
    attempt.setblocking(False)
    if (code := attempt.connect_ex((address, port))) not in (0, errno.EINPROGRESS):
        attempt.close()
        raise OSError(code, os.strerror(code))
    return attempt


def _alternating_families(addresses: Sequence[str]) -> list[str]:
    preferred = [address for address in addresses if family_of(address) == family_of(addresses[0])]
    others = [address for address in addresses if address not in preferred]
    for place, address in enumerate(others):
        preferred.insert(2 * place + 1, address)
    return preferred
