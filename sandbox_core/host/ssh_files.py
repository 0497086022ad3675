"""The user's ssh files: which hold only what is public, which a private key, and what their config says."""

import contextlib
import glob
import os
import re
import shlex
import stat
from collections.abc import Iterator, Mapping
from functools import cached_property

from ..policy.model import Policy
from ..policy.patterns import parents
from . import credentials
from .ownership import is_beyond_commands

MAX_BYTES = 8 * 1024 * 1024
MAX_CONFIG_FILES = 256

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY|PuTTY-User-Key-File")
# A key's type, and the start of its encoding, which begins with that type's length.
_PUBLIC_KEY = re.compile(r"(?<!\S)(ssh|ecdsa|sk)-[\w@.-]{1,50}[ \t]+AAAA")
_SETTING = re.compile(r"(\w+)[ \t=]+(.*)")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_REVOCATION_LIST = "SSHKRL\n"
_COMMANDS = ("proxycommand", "localcommand", "remotecommand", "knownhostscommand", "match")
_PASSWORD_OPTION = re.compile(r"sshpass|passw|token|secret|proxy-?auth", re.IGNORECASE)


def text_of(path: str) -> str | None:
    """None unless it is a regular file of a fitting size."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG((found := os.stat(path)).st_mode) and found.st_size <= MAX_BYTES:
            with open(
                os.open(path, os.O_RDONLY | os.O_NONBLOCK), encoding="utf-8-sig", errors="replace"
            ) as file:
                return file.read(MAX_BYTES)
    return None


def entries(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]


def has_private_key(text: str) -> bool:
    return _PRIVATE_KEY.search(text) is not None


def has_only_public_keys(text: str) -> bool:
    """As a `.pub` file, known_hosts and a list of allowed or revoked signers have."""
    lines = entries(text)
    listed = all(map(_PUBLIC_KEY.search, lines)) if lines else not text.strip()
    return (listed or text.startswith(_REVOCATION_LIST)) and not has_private_key(text)


def has_password(config: str) -> bool:
    """Comments count, since whoever reads the file gets them too."""
    for line in config.splitlines():
        if credentials.VALUE.search(line):
            return True
        name, value = _setting(line.strip(" \t#"))
        if name == "setenv" and credentials.NAME.search(value.replace("=", "_").replace(" ", "_")):
            return True
        if name in _COMMANDS and _PASSWORD_OPTION.search(value):
            return True
        if name in ("password", "passphrase", "pass", "token"):
            return True
    return False


def _setting(line: str) -> tuple[str, str]:
    found = _SETTING.match(line.replace(":", " ", 1) if line.partition(":")[0].isalpha() else line)
    return (found[1].lower(), found[2]) if found else ("", "")


class UserConfig:
    """`~/.ssh/config` and what it includes, whatever the conditions.

    A file that commands can write, or can put a link in place of, is left out: it could name anything.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.folder = f"{policy.home}/.ssh"

    @property
    def files(self) -> list[str]:
        """Their real paths."""
        return self._walked[0]

    @property
    def listed_folders(self) -> list[str]:
        """Those in which ssh looks for files to include."""
        return self._walked[1]

    def values(self, name: str) -> list[str]:
        return [word for key, words in self._walked[2] if key == name for word in words]

    def agents(self, env: Mapping[str, str]) -> list[str]:
        named = self.values("identityagent")
        return [self._expanded(_VARIABLE.sub(lambda found: env.get(found[1], ""), path)) for path in named]

    def known_hosts_files(self) -> Iterator[str]:
        named = [*self.values("userknownhostsfile"), *self.values("globalknownhostsfile")]
        usual = ("~/.ssh/known_hosts", "~/.ssh/known_hosts2", "/etc/ssh/ssh_known_hosts")
        return filter(self._is_users_own, dict.fromkeys(map(self._expanded, (*usual, *named))))

    @cached_property
    def _walked(self) -> tuple[list[str], list[str], list[tuple[str, list[str]]]]:
        files: list[str] = []
        folders: list[str] = []
        settings, patterns = [], ["config"]
        for pattern in patterns:
            pattern = os.path.join(glob.escape(self.folder), self._expanded(pattern))
            for folder in parents(pattern):
                if glob.has_magic(pattern[len(folder) :].lstrip("/").partition("/")[0]):
                    folders += map(os.path.realpath, filter(self._is_users_own, glob.glob(folder)))
            for path in filter(self._is_users_own, sorted(glob.glob(pattern))):
                if (path := os.path.realpath(path)) not in files and len(files) < MAX_CONFIG_FILES:
                    files.append(path)
                    found = list(_settings(text_of(path) or ""))
                    settings += found
                    patterns += (word for key, words in found if key == "include" for word in words)
        return files, folders, settings

    def _expanded(self, path: str) -> str:
        return re.sub(r"^(~|%d|\$\{HOME\})(?=/)", lambda _: self._policy.home, path)

    def _is_users_own(self, path: str) -> bool:
        return is_beyond_commands(self._policy, path)


def _settings(text: str) -> Iterator[tuple[str, list[str]]]:
    for name, value in map(_setting, entries(text)):
        with contextlib.suppress(ValueError):  # ssh itself reports a stray quote.
            yield name, shlex.split(value, comments=True)
