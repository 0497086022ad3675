"""What a backend and the network need from each other.

A backend makes one `service.Network(space)`, and calls `attach(gatekeeper, env)` for each command.
"""

import socket
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

Address = tuple[str, int]
PROXY_ADDRESS = "127.0.0.1"


class NetworkSpace(Protocol):
    """A network namespace that a session's commands share. Backends without one pass None."""

    def make_socket(self, family: socket.AddressFamily) -> socket.socket:
        """A new TCP socket inside, to listen or connect with."""

    def listening_ports(self) -> frozenset[int]:
        """The TCP ports that something inside listens on."""


class CommandNetwork(Protocol):
    """One command's way out. It lasts until the command's background jobs have ended."""

    @property
    def env(self) -> Mapping[str, str]:
        """Variables that point programs at the proxy. They replace the command's own."""

    @property
    def proxy_port(self) -> int:
        """The proxy's port on the command's loopback, or 0 if the command shares the host's network."""

    def admit(self, address: str, port: int, program: str | None) -> Future[bool]:
        """Judge a plain TCP `connect()` that the guard is holding. Cancel the future to withdraw it.

        True means that the call may go ahead as it is; a granted host port is relayed by then.
        On False, fail it with ECONNREFUSED if the address is loopback, and ENETUNREACH if not.
        """

    def connected(self, source: Address, program: str | None) -> None:
        """The guard connected the command to the proxy from here, so that connection needs no password."""

    def port_picked(self, port: int) -> None:
        """The command bound a TCP socket to port 0, and the kernel gave it this one."""

    def listening(self, port: int, inode: int = 0) -> None:
        """The command has just started to listen on a TCP port.

        Without a namespace, only the socket's `inode` tells its server from one of the host's.
        """

    def looked_up(self, program: str | None) -> None:
        """The guard saw the command try to reach a DNS server by itself, which cannot work."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class OpenConnection:
    host: str
    port: int
    sent: int
    received: int
    # The host's side reached a server in the sandbox.
    inbound: bool = False


@dataclass(frozen=True)
class HostTotal:
    host: str
    connections: int
    sent: int
    received: int


@dataclass(frozen=True)
class Server:
    """A TCP port that a command has listened on for a while, in a sandbox with a loopback of its own."""

    port: int
    # The host can reach it.
    published: bool = False
    # The kernel chose the number, as it does for a test or a build daemon. No browser looks there.
    ephemeral: bool = False

    @property
    def offered(self) -> bool:
        return not (self.published or self.ephemeral)


@dataclass(frozen=True)
class Traffic:
    connections: tuple[OpenConnection, ...] = ()
    hosts: tuple[HostTotal, ...] = ()
