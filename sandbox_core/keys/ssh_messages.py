"""The SSH agent's protocol, and the two kinds of data that a command may have signed.

Whatever is malformed raises ValueError.
"""

import hashlib
import socket
from base64 import b64encode
from dataclasses import dataclass

FAILURE = b"\x05"
SUCCESS = b"\x06"
LIST = b"\x0b"
LISTED = b"\x0c"
SIGN = b"\x0d"
SIGNED = b"\x0e"
EXTENSION = b"\x1b"
SESSION_BIND = b"session-bind@openssh.com"
# As in OpenSSH's own agent.
MAX_MESSAGE_BYTES = 256 * 1024

_USERAUTH_REQUEST = b"\x32"
_HOST_BOUND = b"publickey-hostbound-v00@openssh.com"
_SSHSIG = b"SSHSIG"
_MAX_NAME_BYTES = 256
_CERTIFICATE = b"-cert-v01@openssh.com"
# How many of a certificate's fields are its key.
_KEY_FIELDS = {b"ssh-ed25519": 1, b"sk-ecdsa-sha2-nistp256": 3, b"ssh-dss": 4}


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, count: int) -> bytes:
        if self._at + count > len(self._data):
            raise ValueError("the message is cut short")
        self._at += count
        return self._data[self._at - count : self._at]

    def number(self) -> int:
        return int.from_bytes(self.take(4))

    def string(self) -> bytes:
        return self.take(self.number())

    def name(self) -> bytes:
        if not 0 < len(name := self.string()) <= _MAX_NAME_BYTES:
            raise ValueError("a name is empty or too long")
        return name

    def end(self) -> None:
        if self._at != len(self._data):
            raise ValueError("the message goes on after its end")


def string(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def receive(connection: socket.socket) -> bytes:
    """Raises ConnectionError once the other end has gone."""
    size = int.from_bytes(_exactly(connection, 4))
    if not 0 < size <= MAX_MESSAGE_BYTES:
        raise ValueError("the message is empty or too long")
    return _exactly(connection, size)


def _exactly(connection: socket.socket, count: int) -> bytes:
    data = bytearray()
    while len(data) < count:
        if not (more := connection.recv(count - len(data))):
            raise ConnectionResetError("the connection was closed")
        data += more
    return bytes(data)


def identities(reply: bytes) -> dict[bytes, bytes]:
    """Each key, and its comment."""
    reader = Reader(reply)
    if reader.take(1) != LISTED:
        return {}
    return {reader.string(): reader.string() for _ in range(reader.number())}


def listing(keys: dict[bytes, bytes]) -> bytes:
    entries = (string(key) + string(comment) for key, comment in keys.items())
    return LISTED + len(keys).to_bytes(4) + b"".join(entries)


def plain_key(key: bytes) -> bytes:
    """The key itself, or the one that a certificate is for."""
    reader = Reader(key)
    kind = reader.string()
    if not kind.endswith(_CERTIFICATE):
        return key
    kind = kind.removesuffix(_CERTIFICATE)
    reader.string()  # the nonce
    fields = [reader.string() for _ in range(_KEY_FIELDS.get(kind.removesuffix(b"@openssh.com"), 2))]
    return b"".join(map(string, [kind + b"@openssh.com" * kind.startswith(b"sk-"), *fields]))


def fingerprint(key: bytes) -> str:
    """As `ssh-add -l` shows it."""
    return "SHA256:" + b64encode(hashlib.sha256(plain_key(key)).digest()).decode().rstrip("=")


@dataclass(frozen=True)
class Login:
    session: bytes
    user: bytes
    # The server's key, where the signature is good for that server alone.
    host_key: bytes | None


@dataclass(frozen=True)
class Signature:
    """Of `ssh-keygen -Y sign`. git's namespace is `git`."""

    namespace: bytes


def purpose(key: bytes, data: bytes) -> Login | Signature:
    reader = Reader(data)
    if data.startswith(_SSHSIG):
        reader.take(len(_SSHSIG))
        namespace = reader.name()
        for _ in ("reserved", "algorithm", "digest"):
            reader.string()
        reader.end()
        return Signature(namespace)
    session, kind, user = reader.string(), reader.take(1), reader.name()
    service, method, signed = reader.string(), reader.string(), reader.take(1)
    reader.string()  # the algorithm
    if (kind, service, signed, reader.string()) != (_USERAUTH_REQUEST, b"ssh-connection", b"\x01", key):
        raise ValueError("it is no login with this key")
    if method not in (b"publickey", _HOST_BOUND):
        raise ValueError("it is no login with a public key")
    host_key = reader.string() if method == _HOST_BOUND else None
    reader.end()
    return Login(session, user, host_key)
