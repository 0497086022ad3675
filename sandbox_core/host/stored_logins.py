"""The logins in `.npmrc` and `.netrc`, and the lines that stand in for them in a command's copy.

A placeholder follows from the login's place alone, so whoever writes a copy and the proxy agree on it,
and it says nothing of the secret.
"""

import base64
import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..errors import UsageError
from ..policy.network_hosts import DEFAULT_PORTS, HostEntry, parse_host_entry

MAX_LOGINS = 200
VARIABLE = re.compile(r"\$\{(\w+)\??\}")

_NPM_KEY = re.compile(r"((?:@[\w.-]+:)?//([^/\s]+?)(?:/\S*)?):(_authToken|_auth|_password|username)")
_NETRC_WORD = re.compile(r'"((?:\\.|[^"\\])*)"|(\S+)')
_NETRC_KEYS = {"login": "login", "user": "login", "password": "password", "account": "account"}


@dataclass(frozen=True)
class Part:
    key: str
    placeholder: str
    value: str = field(repr=False)

    @property
    def is_user_name(self) -> bool:
        return self.key in ("username", "login")

    @property
    def written(self) -> str:
        """npm keeps a password in base64."""
        encoded = self.key == "_password"
        return base64.b64encode(self.placeholder.encode()).decode() if encoded else self.placeholder

    def decoded(self, value: str) -> str:
        try:
            return os.fsdecode(base64.b64decode(f"{value}==")) if self.key == "_password" else value
        except ValueError:
            return ""


@dataclass(frozen=True)
class StoredLogin:
    kind: str
    # What its lines start with in the file.
    scope: str
    host: HostEntry
    parts: tuple[Part, ...]

    @property
    def place(self) -> str:
        return str(self.host)

    @property
    def hosts(self) -> tuple[HostEntry, ...]:
        """A registry is one port. A machine in `.netrc` is all of them."""
        if self.kind == "npm" and self.host.port is None:
            return tuple(HostEntry(self.host.pattern, DEFAULT_PORTS[name]) for name in ("https", "http"))
        return (self.host,)

    def refers_to(self, is_given: Callable[[str], bool]) -> bool:
        """Whether it is a variable that commands have, so that its line can stay as it is."""
        references = (VARIABLE.fullmatch(part.value) for part in self.parts if self.kind == "npm")
        return any(is_given(found[1]) for found in references if found)

    @property
    def stand_in(self) -> str:
        if self.kind == "npm":
            return "".join(f"{self.scope}:{part.key}={part.written}\n" for part in self.parts)
        return f"machine {self.scope} {' '.join(f'{part.key} {part.written}' for part in self.parts)}\n"


def npm_logins(text: str) -> list[StoredLogin]:
    found: dict[tuple[str, str], dict[str, str]] = {}
    for line in text.splitlines():
        name, _, value = (part.strip() for part in line.partition("="))
        if key := _NPM_KEY.fullmatch(name.strip("\"'")):
            quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
            value = value[1:-1] if quoted else re.split("[;#]", value)[0].strip()
            found.setdefault((key[1], key[2]), {})[key[3]] = value
    return _logins("npm", [(*place, values) for place, values in found.items()])


def netrc_logins(text: str) -> list[StoredLogin]:
    """`default` names no host, so it is left out."""
    found: list[tuple[str, str, dict[str, str]]] = []
    values: dict[str, str] = {}
    key, in_macro = "", False
    for line in text.splitlines():
        in_macro = in_macro and bool(line.strip())
        for match in () if in_macro else _NETRC_WORD.finditer(line):
            word = match[2] or re.sub(r"\\(.)", r"\1", match[1])
            if key == "machine":
                found.append((word, word, values := {}))
            elif key:
                values.update({} if key == "account" else {key: word})
            elif word.startswith("#") or (in_macro := word.lower() == "macdef"):
                break
            elif word.lower() == "default":
                values = {}
            key = "" if key else "machine" if word.lower() == "machine" else _NETRC_KEYS.get(word.lower(), "")
    return _logins("netrc", found)


def _logins(kind: str, found: list[tuple[str, str, dict[str, str]]]) -> list[StoredLogin]:
    logins: list[StoredLogin] = []
    for scope, host, values in found[:MAX_LOGINS]:
        nth = sum(login.scope == scope for login in logins)
        parts = tuple(_parts(f"{kind} {scope} {nth}", values))
        with contextlib.suppress(UsageError):
            if "*" not in host and parts:
                logins.append(StoredLogin(kind, scope, parse_host_entry(host), parts))
    return logins


def _parts(place: str, values: dict[str, str]) -> Iterator[Part]:
    return (Part(key, placeholder_at(f"{place} {key}"), value) for key, value in values.items() if value)


def placeholder_at(place: str) -> str:
    return f"sandgate{hashlib.sha256(place.encode(errors='replace')).hexdigest()[:24]}"


PARSERS: dict[str, Callable[[str], list[StoredLogin]]] = {"npmrc": npm_logins, "netrc": netrc_logins}
