"""Checks on entries that are well formed but may not mean what their author thinks."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ...policy.patterns import PathRule, within
from ..jsonc.parser import Document, KeyPath, dotted
from ..jsonc.text import shown
from .fields import bare_host
from .layers import UNIX_SOCKETS, Layer, nest
from .models import LIST_FORMATS

_MAX_DOUBTS = 20

FROM_ROOT = re.compile(r"/|(~|\$HOME|\$\{HOME\})(/|$)")
_OTHER_GLOB = re.compile(r"\?|\{[^{},]*,[^{}]*\}|\[\w-\w|\*[^*/]*\[|\][^*/\]]*\*|^!")
_UNEXPANDED = re.compile(r"~[^/]|\$(?!HOME(/|$)|\{HOME\}(/|$))[{A-Z]")
_URL_WITH_PATH = re.compile(r"://[^/]*/.")


def doubts(layer: Layer) -> list[str]:
    found = (
        f"{layer.source}: {name} entry {shown(text)} {doubt}."
        for name, text in _entries(nest(layer.values))
        if (doubt := _doubt(name, text))
    )
    return list(islice(found, _MAX_DOUBTS))


def _entries(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _entries(item, key)
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, str):
                yield name, item
            else:
                yield from _entries(item)


def _doubt(name: str, text: str) -> str | None:
    holds = LIST_FORMATS.get(name)
    if holds == "host" and _URL_WITH_PATH.search(text):
        return f"is a URL. Rules see only hosts, so it stands for all of {shown(bare_host(text))}"
    if holds not in ("path", "deny-path") or name == UNIX_SOCKETS[-1]:
        return None
    if text != text.strip():
        return "starts or ends with a space, which counts as part of the name"
    if _UNEXPANDED.match(text):
        return "is taken literally. Only ~ and $HOME are expanded"
    if holds == "deny-path" and _OTHER_GLOB.search(text):
        return "matches ?, [ ], { } and ! literally. Only * and **/ are wildcards"
    if holds == "deny-path" and re.search(r"\\[^*]", text) and not re.match(r"[A-Za-z]:", text):
        return "has a backslash, which counts as part of the name. Separate folders with /"
    if holds == "deny-path" and ", " in text:
        return "is one entry, commas and all. Give each path its own quotes"
    return None


def project_root(project: dict[str, Any], home: str) -> str:
    return os.path.realpath(PathRule.parse(project["root"], "", base="/", home=home).anchor)


def check_projects(layer: Layer, document: Document, home: str) -> None:
    """Refuse projects whose meaning would depend on the current folder, or that reach beyond their root."""
    for name, sandbox in layer.members("sandboxes").items():
        roots: set[str] = set()
        for index, project in enumerate(sandbox.get("projects", ())):
            keys: KeyPath = ("sandboxes", name, "projects", index)
            if not FROM_ROOT.match(project["root"]):
                problem = "must start with / or ~, because a sandbox has no working folder"
                raise document.error((*keys, "root"), f"{dotted((*keys, 'root'))} {problem}.")
            root = project_root(project, home)
            if root in roots:
                problem = f"{shown(root)} is in the sandbox {shown(name)} twice. Keep one."
                raise document.error((*keys, "root"), problem)
            roots.add(root)
            if project["access"] == "read-only" and project.get("allowWrite"):
                problem = 'A read-only project cannot have allowWrite. Remove it, or use "read-write".'
                raise document.error((*keys, "allowWrite"), problem)
            for limit in ("allowRead", "allowWrite"):
                for position, text in enumerate(project.get(limit) or ()):
                    if not within(limit_rule(text, "", root, home).anchor, root):
                        problem = f"{limit} entry {shown(text)} must stay inside its project, {shown(root)}."
                        raise document.error((*keys, limit, position), problem)


def limit_rule(text: str, source: str, root: str, home: str) -> PathRule:
    """An entry that limits a project, at the place where it really lies."""
    rule = PathRule.parse(text, source, base=root, home=home)
    return rule.moved_to(os.path.realpath(rule.anchor))
