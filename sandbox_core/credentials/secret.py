"""A secret in the session's memory: its placeholders, and the hosts that may get what they stand for."""

from dataclasses import dataclass, field

from ..policy.network_hosts import HostEntry
from ..policy.types import Request

# A user's name is public, and masking it would garble replies. One as long as this may be a token.
_SHORTEST_SECRET_NAME = 20


@dataclass(frozen=True)
class Swap:
    placeholder: bytes
    value: bytes = field(repr=False)
    is_user_name: bool = False

    @property
    def is_secret(self) -> bool:
        return not self.is_user_name or (len(self.value) >= _SHORTEST_SECRET_NAME and b"@" not in self.value)


@dataclass(frozen=True)
class Secret:
    # What the gatekeeper is asked before each use.
    request: Request
    hosts: tuple[HostEntry, ...]
    swaps: tuple[Swap, ...]

    @property
    def name(self) -> str:
        assert self.request.credential
        return self.request.credential.name

    @property
    def is_configured(self) -> bool:
        """The others are only offered, so what worked without them must go on working."""
        return self.request.target.startswith("env:")

    @property
    def is_for_git(self) -> bool:
        return self.request.target.startswith("git:")

    def goes_to(self, host: str, port: int) -> bool:
        return any(covers(entry, host, port) for entry in self.hosts)


def covers(entry: HostEntry, host: str, port: int) -> bool:
    """Unlike in a network rule, `localhost` and `127.0.0.1` are two hosts."""
    named = host.endswith(entry.pattern[1:]) if entry.pattern.startswith("*.") else host == entry.pattern
    return named and entry.port in (None, port)


def fits_a_header(value: str) -> bool:
    return bool(value) and not any(character < " " or character == "\x7f" for character in value)
