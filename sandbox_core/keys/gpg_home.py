"""The GnuPG home that commands get in place of the user's: public keys, trust, and no private key.

It lies in the private temp folder, and is made again when the user's changes. Its agent's socket
is a redirection through a variable, so one copy serves every command with a socket of its own.
"""

import contextlib
import os
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..host.ownership import is_beyond_commands
from ..host.requests import path_request
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.types import Action, Ground

SOCKET_VARIABLE = "SANDGATE_GPG_AGENT"
MAX_BYTES = 64 * 1024 * 1024

_COPIED = ("pubring.kbx", "pubring.gpg", "trustdb.gpg")
_DATABASE = "public-keys.d/pubring.db"
_SOURCES = (*_COPIED, _DATABASE, "gpg.conf", "common.conf")
_REDIRECTION = f"%Assuan%\nsocket=${{{SOCKET_VARIABLE}}}\n".encode()
# Others may hold a passphrase or a proxy's password, or name files that commands cannot read.
_KEPT_OPTIONS = frozenset(
    b"""
    default-key local-user default-recipient default-recipient-self encrypt-to group trust-model trusted-key
    digest-algo cert-digest-algo personal-digest-preferences personal-cipher-preferences weak-digest
    personal-compress-preferences require-cross-certification min-rsa-length compliance sig-notation
    sig-policy-url default-sig-expire armor comment no-comments emit-version no-emit-version no-greeting
    keyid-format with-fingerprint with-subkey-fingerprint with-keygrip list-options verify-options charset
    display-charset utf8-strings no-tty batch throw-keyids
    """.split()
)


def home_named_in(policy: Policy, env: Mapping[str, str]) -> str:
    return env.get("GNUPGHOME") or f"{policy.home}/.gnupg"


def is_shielded(policy: Policy, home: str) -> bool:
    """False if a rule hides it, or if commands may change it and so use it as it is."""
    # Whoever can write the agent's settings chooses programs that it runs outside the sandbox.
    return is_beyond_commands(policy, f"{home}/gpg-agent.conf") and not _is_hidden(policy, home)


def _is_hidden(policy: Policy, path: str) -> bool:
    return decide(policy, path_request(Action.READ, path)).ground in (Ground.DENIED, Ground.OWN)


@dataclass(frozen=True)
class _Copy:
    folder: str
    sources: object
    settings: object


class PublicHomes:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._copies: dict[str, _Copy] = {}

    def copy_of(self, home: str, policy: Policy) -> str:
        """Raises OSError, or a ValueError whose text says why there is none."""
        with self._lock:
            sources, copy = _stamps(home, _SOURCES), self._copies.get(home)
            if not copy or (copy.sources, copy.settings) != (sources, _settings_stamps(copy.folder)):
                shown = [name for name in sources if not _is_hidden(policy, f"{home}/{name}")]
                folder = f"{policy.private_temp}/.gnupg-{secrets.token_hex(4)}"
                _write(folder, dict(_contents(home, shown)))
                copy = self._copies[home] = _Copy(folder, sources, _settings_stamps(folder))
            return copy.folder


def _settings_stamps(folder: str) -> object:
    return _stamps(folder, ("gpg.conf", "S.gpg-agent"))


def _stamps(folder: str, names: Iterable[str]) -> dict[str, object]:
    stamps: dict[str, object] = {}
    for name in names:
        with contextlib.suppress(OSError):
            found = os.stat(f"{folder}/{name}")
            stamps[name] = (found.st_ino, found.st_ctime_ns, found.st_size)
    return stamps


def _contents(home: str, names: list[str]) -> Iterator[tuple[str, bytes]]:
    def read(name: str) -> bytes:
        if name not in names:
            return b""
        if os.path.getsize(f"{home}/{name}") > MAX_BYTES:
            raise ValueError(f"{name} is larger than {MAX_BYTES // 2**20} MiB")
        with open(f"{home}/{name}", "rb") as file:
            return file.read()

    def options(name: str) -> list[tuple[bytes, bytes]]:
        lines = read(name).removeprefix(b"\xef\xbb\xbf").splitlines()
        return [(line.split()[0], line) for line in lines if line.strip()]

    yield "S.gpg-agent", _REDIRECTION
    yield "gpg.conf", b"".join(line + b"\n" for name, line in options("gpg.conf") if name in _KEPT_OPTIONS)
    if _DATABASE in names and b"use-keyboxd" in dict(options("common.conf")):
        yield "pubring.gpg", _keyring_from(f"{home}/{_DATABASE}")
        yield from ((name, read(name)) for name in names if name == "trustdb.gpg")
    else:
        yield from ((name, read(name)) for name in names if name in _COPIED)


def _keyring_from(database: str) -> bytes:
    """As a plain keyring, since a copy of the database would leave a keyboxd running in the sandbox."""
    import sqlite3
    from urllib.parse import quote

    if os.path.getsize(database) > MAX_BYTES:
        raise ValueError(f"{_DATABASE} is larger than {MAX_BYTES // 2**20} MiB")
    try:
        with contextlib.closing(sqlite3.connect(f"file:{quote(database)}?mode=ro", 1, uri=True)) as keys:
            return b"".join(blob for (blob,) in keys.execute("SELECT keyblob FROM pubkey WHERE type = 1"))
    except sqlite3.Error as error:
        raise ValueError(f"{_DATABASE} cannot be read ({error})") from None


def _write(folder: str, files: dict[str, bytes]) -> None:
    """Commands write here too, so no link is followed, and nothing that exists is written through."""
    os.mkdir(folder, 0o700)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        for name, content in files.items():
            with open(
                os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=descriptor), "wb"
            ) as file:
                file.write(content)
    finally:
        os.close(descriptor)
