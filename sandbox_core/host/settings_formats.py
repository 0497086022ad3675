"""Tools' settings files: the text that a command may see, and the values in it.

Comments are left out, since old tokens live on in them. So are proxies: a command's only way out is
Sandgate's. A file that cannot be understood raises ValueError, and is withheld whole.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .credentials import is_credential_key, without_credentials
from .stored_logins import netrc_logins, npm_logins

_PROXY_KEY = re.compile(
    r"(^|[._-])((https?|ftp|socks|no|non|use)[_-]?)?prox(y|ies)([_-]?(hosts?|port|servers))?$", re.IGNORECASE
)
_REFERENCE = re.compile(r"""["']?\$(?:\{(?:env\.)?(\w+)\}|(\w+))["']?""")
_LINE = re.compile(
    r"""(?P<lead>\s*(?:-\s+)?)(?P<key>"[^"]*"|'[^']*'|[^\s=]*?)"""
    r"(?P<gap>\s*=\s*|\s*:(?:\s+|$)|\s+|$)(?P<value>.*)"
)
_PROPERTY = re.compile(r"(?P<lead>\s*)(?P<key>(?:\\.|[^\s=:])*)(?P<gap>\s*[=:]?\s*)(?P<value>.*)")
_FLOW_PAIR = re.compile(r"""["']?(?<![\w-])([\w-]+)["']?\s*:\s*("[^"]*"|'[^']*'|[^\s,{}][^,{}]*),?""")
_SCRIPT_LOGIN = re.compile(r"credential|passw|token|secret|api.?key|authoriz|://[^/\s]+@", re.IGNORECASE)
# The tables whose keys are names that the user chose, such as a registry called `auth`.
_NAMED_BY_USER = ("registries", "source", "scopes", "npmScopes", "npmRegistries", "alias", "tools")


@dataclass
class Settings:
    """`values` has dotted keys, and the first value of each. `withheld` has the keys that lost something."""

    is_passed: Callable[[str], bool]
    # Logins that the proxy can add are replaced by placeholders, and do not count as withheld.
    stand_ins: bool = False
    text: str = ""
    values: dict[str, str] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)

    def admit(self, name: str, value: str, path: str) -> str | None:
        """What is left of one value."""
        if _PROXY_KEY.search(name):
            return None
        kept = without_credentials(value)
        if is_credential_key(name) and value not in ("cargo:token", ""):
            # A variable's name is no secret, but some tools reject a file that names one which is not set.
            reference = _REFERENCE.fullmatch(value.strip())
            kept = value if reference and self.is_passed(reference[1] or reference[2]) else None
        if kept != value:
            self.withheld.append(name)
        if kept and kept.strip():
            self.values.setdefault(path, kept.strip().strip("\"'"))
        return kept


def parse(
    text: str, form: str, is_passed: Callable[[str], bool] = lambda _: False, stand_ins: bool = False
) -> Settings:
    """`is_passed` says whether commands get a variable, so that a setting may refer to it."""
    settings = Settings(is_passed, stand_ins)
    try:
        settings.text = _FORMATS[form](text, settings)
    except (SyntaxError, RecursionError) as error:  # XML's ParseError is a SyntaxError
        raise ValueError(f"it is not valid {form.upper()}") from error
    return settings


def _lines(text: str, settings: Settings, nested: bool, pattern: re.Pattern[str] = _LINE) -> str:
    """With `nested`, the lines that are indented below a key belong to it."""
    kept: list[str] = []
    dropped_at, parents = None, list[tuple[int, str]]()
    for line in map(str.rstrip, re.split(r"\r\n|\r|\n", text)):
        if not line or line.lstrip().startswith(("#", ";", "!")):
            continue
        depth = len(line) - len(line.lstrip())
        if nested and dropped_at is not None and depth > dropped_at:
            continue
        dropped_at = None
        parents = [parent for parent in parents if parent[0] < depth]
        entry = pattern.fullmatch(line)
        if entry is None or re.fullmatch(r"\s*\[[\w.: -]+\]\s*", line):
            kept += [line] if entry else []
            continue
        key, value = entry["key"].strip("\"'"), re.sub(r"\s(;\s|#).*", "", entry["value"]).rstrip()
        if not entry["gap"] or re.match(r"\w+://", entry["key"]):
            # An item of a list, or a value that goes on from the line above.
            if rest := settings.admit("", line[len(entry["lead"]) :], parents[-1][1] if parents else ""):
                kept.append(entry["lead"] + rest)
            continue
        name = key.rpartition(":")[2]
        if nested and parents and parents[-1][1] in _NAMED_BY_USER:
            name = ""
        if "{" in value and nested:
            value = _FLOW_PAIR.sub(lambda pair: _flow_pair(pair, settings), value)
        opens_credential = nested and not value and is_credential_key(name)
        left = settings.admit(name, "…" if opens_credential else value, key)
        shown_key = without_credentials(entry["key"]) if "@" in key else entry["key"]
        if left is None or shown_key is None:
            dropped_at = depth
        else:
            kept.append(entry["lead"] + shown_key + entry["gap"] + left)
            parents.append((depth, key))
    return "".join(f"{line}\n" for line in kept)


def _flow_pair(pair: re.Match[str], settings: Settings) -> str:
    return pair[0] if settings.admit(pair[1], pair[2], pair[1]) is not None else ""


def _list(text: str, settings: Settings) -> str:
    """Such as pip's constraints, which have no keys."""
    lines = (re.sub(r"\s#.*", "", line) for line in text.splitlines() if not line.startswith(("#", "//")))
    return "".join(f"{kept}\n" for line in lines if (kept := settings.admit("", line, "")) is not None)


def _properties(text: str, settings: Settings) -> str:
    return _lines(re.sub(r"\\\r?\n[ \t]*", "", text), settings, nested=False, pattern=_PROPERTY)


def _npmrc(text: str, settings: Settings) -> str:
    """A key that was pasted over several lines must not pass for settings."""
    whole = re.sub(r"-----BEGIN.*?(-----END[^\n]*|\Z)", "…", text, flags=re.DOTALL)
    logins = npm_logins(text) if settings.stand_ins else []
    logins = [login for login in logins if not login.refers_to(settings.is_passed)]
    replaced = {f"{login.scope}:{part.key}" for login in logins for part in login.parts}
    rest = (line for line in whole.splitlines() if line.partition("=")[0].strip(" \t\"'") not in replaced)
    return _lines("\n".join(rest), settings, nested=False) + "".join(login.stand_in for login in logins)


def _netrc(text: str, settings: Settings) -> str:
    """It has nothing but logins."""
    if settings.stand_ins:
        return "".join(login.stand_in for login in netrc_logins(text))
    settings.withheld.append("password")
    return ""


def _toml(text: str, settings: Settings) -> str:
    def written(value: Any, path: tuple[str, ...]) -> str | None:
        name = "" if len(path) > 1 and path[-2] in _NAMED_BY_USER else path[-1]
        if isinstance(value, dict):
            if is_credential_key(name) or _PROXY_KEY.search(name):
                return settings.admit(name, "…", "")
            return "{ " + ", ".join(pairs(value, path)) + " }"
        if isinstance(value, list):
            return "[" + ", ".join(filter(None, (written(item, path) for item in value))) + "]"
        kept = settings.admit(name, str(value), ".".join(path))
        if isinstance(value, str):
            return None if kept is None else json.dumps(kept, ensure_ascii=False)
        return kept and (kept.lower() if isinstance(value, bool) else kept)

    def pairs(table: dict[str, Any], path: tuple[str, ...]) -> Iterator[str]:
        for key, value in table.items():
            if (text := written(value, (*path, key))) is not None:
                yield f"{json.dumps(without_credentials(key) or '', ensure_ascii=False)} = {text}"

    import tomllib  # slow to load, and most sessions never need it

    try:
        return "".join(f"{pair}\n" for pair in pairs(tomllib.loads(text), ()))
    except tomllib.TOMLDecodeError:
        raise ValueError("it is not valid TOML") from None


def _xml(text: str, settings: Settings) -> str:
    from xml.etree import ElementTree  # as with tomllib

    def keep(element: ElementTree.Element, path: str) -> bool:
        # Maven reads its settings without regard to their namespace.
        name = element.tag = element.tag.rpartition("}")[2]
        element.attrib.clear()
        path = f"{path}.{name}".lstrip(".")
        if len(element) and not is_credential_key(name) and not _PROXY_KEY.search(name):
            element[:] = [child for child in element if keep(child, path)]
            return True
        element.text = settings.admit(name, "…" if len(element) else element.text or "", path)
        return element.text is not None

    root = ElementTree.fromstring(text.lstrip())
    keep(root, "")
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _script(text: str, settings: Settings) -> str:
    if _SCRIPT_LOGIN.search(text):
        raise ValueError("it is a script that mentions credentials, which cannot be taken out of it")
    return text


_FORMATS: dict[str, Callable[[str, Settings], str]] = {
    "npmrc": _npmrc,
    "netrc": _netrc,
    "indented": lambda text, settings: _lines(text, settings, nested=True),
    "properties": _properties,
    "list": _list,
    "toml": _toml,
    "xml": _xml,
    "script": _script,
}
