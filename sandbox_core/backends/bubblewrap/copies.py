"""System files that do not work in a sandbox as they are. A read-only copy is mounted over each.

- ssh dies on an included file that belongs to neither root nor the user, and in a user namespace
  root's files belong to nobody. The copy is the user's.
- A JDK's net.properties gains the proxy's address.

A copy is mounted only where the policy lets commands read the file itself.
"""

import contextlib
import glob
import hashlib
import os
import stat
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping

from ...host import ssh_config
from ...linux.fuse.host import open_path
from ...locations import Locations
from ...network import java
from .plan import Copy, Found

MAX_BYTES = 1024 * 1024
MAX_JDKS = 64
_JDK_HOMES = """
    /usr/lib/jvm/* /usr/lib64/jvm/* /usr/java/* ~/.sdkman/candidates/java/* ~/.jdks/* ~/.gradle/jdks/*
    ~/.asdf/installs/java/* ~/.local/share/mise/installs/java/*
"""
_ROOT = 0


class Copies:
    def __init__(self, locations: Locations, proxy_port: Callable[[], int]) -> None:
        self._proxy_port = proxy_port
        self._folder = tempfile.TemporaryDirectory(
            prefix="copies-", dir=locations.session_dir, ignore_cleanup_errors=True
        )
        self._lock = threading.Lock()
        patterns = [pattern.replace("~", glob.escape(locations.home)) for pattern in _JDK_HOMES.split()]
        homes = [home for pattern in patterns for home in glob.glob(pattern)]
        self._java_settings: set[str] = set()
        self._stamps: dict[str, object] | None = None
        self._current: tuple[Copy, ...] = ()
        self._add_jdks([*map(java.settings_of, homes), *java.settings_in_use(locations.environ)])

    def close(self) -> None:
        self._folder.cleanup()

    def note_jdks(self, env: Mapping[str, str]) -> set[str | None]:
        """Take in the JDKs that a command is set to use, and return their settings files."""
        in_use = java.settings_in_use(env)
        self._add_jdks(in_use)
        return in_use

    def _add_jdks(self, settings: Iterable[str | None]) -> None:
        with self._lock:
            for path in settings:
                is_new = path not in self._java_settings and len(self._java_settings) < MAX_JDKS
                if path and is_new and os.path.basename(path) == java.SETTINGS_NAME:
                    self._java_settings.add(path)
                    self._stamps = None

    def current(self) -> tuple[Copy, ...]:
        with self._lock:
            if self._stamps is None or self._stamps != _stamps(self._stamps):
                included, watched = ssh_config.included_files(ssh_config.SYSTEM_CONFIG)
                stamps = _stamps([*watched, *self._java_settings])
                made = [*map(self._for_ssh, included), *map(self._for_java, sorted(self._java_settings))]
                self._current, self._stamps = tuple(filter(None, made)), stamps
            return self._current

    def _for_ssh(self, path: str) -> Copy | None:
        if not (read := _read(path)):
            return None
        content, found = read
        # One that ssh would refuse outside must not become acceptable.
        is_safe = found.st_uid == _ROOT and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        return (
            self._store(path, found, content, names_proxy=False) if is_safe and os.getuid() != _ROOT else None
        )

    def _for_java(self, path: str) -> Copy | None:
        if not (read := _read(path)):
            return None
        # Of two lines with one key, the last counts.
        added = "\n".join(["", "", *java.proxy_properties(self._proxy_port()), ""])
        return self._store(path, read[1], read[0] + added.encode(), names_proxy=True)

    def _store(self, path: str, found: os.stat_result, content: bytes, *, names_proxy: bool) -> Copy | None:
        source = f"{self._folder.name}/{hashlib.sha256(content).hexdigest()}"
        try:
            if not os.path.exists(source):
                with open(os.open(f"{source}.new", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                    file.write(content)
                os.rename(f"{source}.new", source)
        except OSError:  # With the disk full, commands still run, and get the file itself.
            return None
        return Copy(path, Found(stat.S_IFREG, found.st_dev, found.st_ino), source, names_proxy)


def _read(path: str) -> tuple[bytes, os.stat_result] | None:
    with contextlib.suppress(OSError):
        descriptor = open_path(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            found = os.fstat(descriptor)
            if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_BYTES:
                return os.read(descriptor, MAX_BYTES), found
        finally:
            os.close(descriptor)
    return None


def _stamps(paths: Iterable[str]) -> dict[str, object]:
    stamps: dict[str, object] = dict.fromkeys(paths)
    for path in stamps:
        with contextlib.suppress(OSError):
            found = os.stat(path)
            stamps[path] = (found.st_ino, found.st_ctime_ns, found.st_size)
    return stamps
