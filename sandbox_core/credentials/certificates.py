"""The session's authorities, the files in which commands find them, and the proxy's own side of TLS."""

import contextlib
import hashlib
import os
import re
import secrets
import ssl
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from ..errors import SessionError
from ..policy.credentials import credentials_folder

if TYPE_CHECKING:
    from .authority import Authority, Root

# Where one of these exists, libcurl is built to use it. Elsewhere it falls back on a list only while
# it is given no folder.
USUAL_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_OTHER_BUNDLES = ("/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem")
_FILES = "files"
_MAX_BUNDLE_BYTES = 8 * 1024 * 1024
_CACHED_CONTEXTS = 256
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")

# A path, with what changes when its content does.
_Version = tuple[str, int, int, int]


def system_bundle() -> str | None:
    return next(filter(os.path.isfile, (*USUAL_BUNDLES, *_OTHER_BUNDLES)), None)


def file_name_for(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class Certificates:
    def __init__(self, private_temp: str) -> None:
        self._folder = credentials_folder(private_temp)
        self._lock = threading.Lock()
        self._authorities: dict[str, Authority] = {}
        self._bundles: dict[tuple[tuple[_Version, ...], tuple[str, ...]], str] = {}
        self._server_context = lru_cache(_CACHED_CONTEXTS)(self._new_server_context)

    def bundle(self, files: Iterable[str | None], patterns: Iterable[str]) -> str:
        """A file with the certificates of `files`, and the authority of each host."""
        key = (_versions(files), tuple(sorted(set(patterns))))
        if not os.path.isfile(self._bundles.get(key, "")):
            roots = (self.root(pattern).pem for pattern in key[1])
            self._bundles[key] = self.save(b"".join((*(_certificates_in(it[0]) for it in key[0]), *roots)))
        return self._bundles[key]

    def root(self, pattern: str) -> "Root":
        return self._authority(pattern).root

    def save(self, content: bytes) -> str:
        """A file that commands can read."""
        return self.put(_FILES, file_name_for(content), content)

    def copy(self, subfolder: str, name: str, source: str) -> None:
        if not os.path.exists(f"{self._folder}/{subfolder}/{name}"):
            self.put(subfolder, name, _certificates_in(source))

    def point(self, name: str, saved: str) -> str:
        """A path that stays the same, and leads to this saved file from now on."""
        path, target = f"{self._folder}/{_FILES}/{name}", os.path.basename(saved)
        if not os.path.islink(path) or os.readlink(path) != target:
            with self._staging(_FILES, name) as (folder, staging):
                os.symlink(target, staging, dir_fd=folder)
        return path

    def folder(self, subfolder: str) -> str:
        os.close(self._open(subfolder))
        return f"{self._folder}/{subfolder}"

    def server_context(self, host: str, pattern: str) -> ssl.SSLContext:
        return self._server_context(host, pattern)

    def _new_server_context(self, host: str, pattern: str) -> ssl.SSLContext:
        return self._authority(pattern).context_for(host)

    def _authority(self, pattern: str) -> "Authority":
        with self._lock:
            if pattern not in self._authorities:
                from .authority import Authority

                self._authorities[pattern] = Authority(pattern)
            return self._authorities[pattern]

    def put(self, subfolder: str, name: str, content: bytes) -> str:
        path = f"{self._folder}/{subfolder}/{name}"
        if not os.path.exists(path):
            with self._staging(subfolder, name) as (folder, staging):
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                with open(os.open(staging, flags, 0o600, dir_fd=folder), "wb") as file:
                    file.write(content)
        return path

    @contextlib.contextmanager
    def _staging(self, subfolder: str, name: str) -> Iterator[tuple[int, str]]:
        """A folder and a spare name in it. What is made there then takes the real name."""
        folder, staging = self._open(subfolder), f".{secrets.token_hex(8)}"
        try:
            yield folder, staging
            os.replace(staging, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError as error:
            raise self._unwritable(error) from None
        finally:
            os.close(folder)

    def _open(self, subfolder: str) -> int:
        """Under some backends a command could have left a symlink on the way."""
        try:
            above = _own_folder(self._folder, None)
            try:
                return _own_folder(subfolder, above)
            finally:
                os.close(above)
        except OSError as error:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> SessionError:
        return SessionError(f"Cannot write in {self._folder}: {error.strerror}. Make room, or remove it.")


def _own_folder(name: str, above: int | None) -> int:
    with contextlib.suppress(FileExistsError):
        os.mkdir(name, 0o700, dir_fd=above)
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=above)


def client_context(places: Iterable[str]) -> ssl.SSLContext:
    """The proxy's side of TLS towards a server. It trusts the system's list, and these files and folders."""
    return _client_context(_versions(places))


@lru_cache(8)
def _client_context(versions: tuple[_Version, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # From Python 3.13 these reject company authorities that curl, git and Node accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["http/1.1"])
    for path, *_ in versions:
        with contextlib.suppress(OSError, ValueError):  # A server that needed it then fails to verify.
            if os.path.isdir(path):
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cadata=_certificates_in(path).decode())
    return context


def _versions(paths: Iterable[str | None]) -> tuple[_Version, ...]:
    found = []
    for path in dict.fromkeys(filter(None, paths)):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            found.append((path, status.st_ino, status.st_size, status.st_mtime_ns))
    return tuple(found)


def _certificates_in(path: str) -> bytes:
    """Only those: such a file may hold a private key too."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            content = file.read(_MAX_BUNDLE_BYTES) or b""
    except OSError:
        return b""
    return b"".join(found + b"\n" for found in _CERTIFICATE.findall(content))
