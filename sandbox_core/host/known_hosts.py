"""The name under which the user knows a server's key."""

import contextlib
import hmac
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from ..policy.network_hosts import endpoint
from .ssh_files import UserConfig, entries, text_of

_SSH_PORT = 22
_MAX_GUESSES = 4096


def name_of_host(key: bytes, config: UserConfig, connected: Iterable[tuple[str, int]]) -> str | None:
    """A hashed name can only be confirmed, so the hosts in use and those in the config are tried."""
    fields = list(_names_with(key, config))
    ports = [_SSH_PORT, *(int(port) for port in config.values("port") if port.isdecimal())]
    named = [host.lower() for name in ("hostkeyalias", "hostname", "host") for host in config.values(name)]
    guesses = [*connected, *((host, port) for host in named if _is_plain(host) for port in set(ports))]
    for host, port in guesses[:_MAX_GUESSES]:
        # Like ssh, which falls back on the entry that has no port.
        for spelling in dict.fromkeys((host if port == _SSH_PORT else f"[{host}]:{port}", host)):
            if any(_lists(field, spelling) for field in fields):
                return _shown(spelling)
    return next(
        (_shown(name) for field in fields for name in field.lower().split(",") if _is_plain(name)), None
    )


def _names_with(key: bytes, config: UserConfig) -> Iterator[str]:
    """A line with a marker, such as @revoked, has its key one field later, and so does not count."""
    wanted = [b64encode(key).decode()]
    for path in config.known_hosts_files():
        lines = (line.split() for line in entries(text_of(path) or "") if wanted[0] in line)
        yield from (fields[0] for fields in lines if fields[2:3] == wanted)


def _lists(field: str, name: str) -> bool:
    if field.startswith("|1|"):
        with contextlib.suppress(ValueError):
            salt, digest = map(b64decode, field[3:].split("|"))
            return hmac.digest(salt, name.encode(), "sha1") == digest
        return False
    patterns = field.lower().replace("[", "[[]").split(",")
    found = [pattern for pattern in patterns if fnmatchcase(name, pattern.removeprefix("!"))]
    return bool(found) and not any(pattern.startswith("!") for pattern in found)


def _is_plain(name: str) -> bool:
    return bool(name) and not set(name) & set("|*?!%")


def _shown(name: str) -> str:
    host, _, port = name.removeprefix("[").partition("]:")
    return endpoint(host, int(port)) if port.isdecimal() else name
