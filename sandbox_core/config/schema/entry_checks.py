"""Checks on entries that are well formed but may not mean what their author thinks."""

import os
import re
from collections.abc import Iterator
from typing import Any

from ...policy.lapse import Lapse
from ...policy.patterns import PathRule, within
from ..jsonc.parser import Document, KeyPath, dotted
from ..jsonc.text import shown
from .fields import bare_host
from .idle_entries import path_doubt
from .layers import UNIX_SOCKETS, Layer, nest
from .models import LIST_FORMATS

_MAX_DOUBTS = 20

FROM_ROOT = re.compile(r"/|(~|\$HOME|\$\{HOME\})(/|$)")
_URL_WITH_PATH = re.compile(r"://[^/]*/.")
_DENY_LISTS = ("denyRead", "denyWrite")


def doubts(layer: Layer, home: str) -> list[str]:
    # A project's files lie in its `.pi`. A global file's relative entries have no one folder.
    base = layer.source.rpartition("/.pi/")[0] or home
    found: list[str] = []
    for name, text in _entries(nest(layer.values)):
        if doubt := _doubt(name, text):
            warning = f"{layer.source}: {name} entry {shown(text)} {doubt}."
            if name not in _DENY_LISTS:
                found.append(warning)
            # A name such as `[id].tsx` is odd, but means just what it says.
            elif not os.path.lexists(PathRule.parse(text, "", base=base, home=home).anchor) or "*" in text:
                found.append(Lapse(warning))
    return sorted(found, key=lambda warning: not isinstance(warning, Lapse))[:_MAX_DOUBTS]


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
    return path_doubt(text, denies=holds == "deny-path")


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
