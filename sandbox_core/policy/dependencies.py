"""Installed dependencies, which a deny entry such as `*.pem` or `.env` is not meant for.

Packages ship CA bundles, test keys and sample settings, and their installers fail without them.
"""

import re
from dataclasses import replace

from .model import Policy
from .patterns import PathRule, within
from .types import Action, Decision, Request

INSTALL_FOLDERS = (
    "node_modules",
    "bower_components",
    ".yarn/unplugged",
    "site-packages",
    "dist-packages",
    "__pypackages__",
    "vendor/bundle",
)

_IN_ONE = re.compile("/(" + "|".join(map(re.escape, INSTALL_FOLDERS)) + ")(?=/)")
# One name or glob at any depth, with no folder of its own before it.
_FLOATING = re.compile(r"(?:(?:\.|~|\$HOME|\$\{HOME\})?/)?(?:\*\*+/)*+[^/]+(?:/\**)?")


def spares_dependencies(rule: PathRule) -> bool:
    """Not if it names a folder, as `.venv/*.pem` does, or matches an install folder, as `*` does."""
    return (
        bool(rule.pieces)
        and _FLOATING.fullmatch(rule.text) is not None
        and not any(rule.covers(f"{rule.anchor.rstrip('/')}/{name}") for name in INSTALL_FOLDERS)
    )


def install_folder(path: str, project: str) -> str | None:
    """The outermost one around a path. Those around the project do not count: the user works there."""
    found = _IN_ONE.search(path, len(project.rstrip("/")) if within(path, project) else 0)
    return path[: found.end()] if found and not within(project, path[: found.end()]) else None


def is_spared(rule: PathRule, path: str, project: str) -> bool:
    """For a deny rule that covers the path. One that covers the whole install folder still holds."""
    folder = install_folder(path, project) if rule.pieces else None
    return folder is not None and not rule.covers(folder) and spares_dependencies(rule)


def noting_spared(policy: Policy, request: Request, decision: Decision) -> Decision:
    """Whoever asks why should learn that a deny entry matched, and did not count."""
    files, path = policy.files, request.target
    if (files.deny_read.rules or files.deny_write.rules) and install_folder(path, policy.project):
        lists = [("denyWrite", files.deny_write)] if request.action is Action.WRITE else []
        for name, rules in (*lists, ("denyRead", files.deny_read)):
            for rule in rules.matches(path):
                if is_spared(rule, path, policy.project):
                    note = f"{name} has {rule.text}, but a bare name or glob spares installed dependencies."
                    return replace(decision, reason=f"{decision.reason} {note}")
    return decision
