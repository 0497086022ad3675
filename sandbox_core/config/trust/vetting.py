"""Which parts of a project's files apply at once, and which wait for the user.

A wish applies unasked only if it is shown to be harmless under the global policy, in every named
sandbox. So a setting that this module has never heard of waits.
"""

import hashlib
import json
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...policy.model import Policy
from ...policy.paths import decide_read, decide_write
from ...policy.protected import protection
from ...policy.types import Action, Entry, Ground, Level, Request
from ..flags import Options
from ..jsonc.parser import dotted
from ..jsonc.text import shown
from ..load.named import definitions
from ..load.snapshot import Snapshot
from ..resolve.file_rules import allowances, is_dot
from ..resolve.policy import build, merge
from ..schema.grants import meaning
from ..schema.layers import ALLOW_READ, ALLOW_WRITE, Key, Layer, default_values, whole
from .record import TrustRecord, Wish, wishes

_OFF_IS_SAFER = (False, True)
# Each setting's values, from the strictest to the loosest.
_ORDERS: dict[str, tuple[object, ...]] = {
    "enabled": (True, False),
    "sandboxUserShell": (True, False),
    "level": ("r", "w", "yolo"),
    "network.mode": ("off", "ask", "open"),
    "unknownTools": ("deny", "ask", "allow"),
    "review.reviewer": ("user", "auto_review"),
    "allowSystemTemp": _OFF_IS_SAFER,
    "network.allowLocalBinding": _OFF_IS_SAFER,
    "network.allowAllUnixSockets": _OFF_IS_SAFER,
    "network.forwardSshAgent": _OFF_IS_SAFER,
    "container.network": _OFF_IS_SAFER,
    "container.mountCwd": _OFF_IS_SAFER,
    "container.mountSkills": _OFF_IS_SAFER,
    "container.mountSsh": _OFF_IS_SAFER,
}
# `never` denies what would ask, but runs the commands that `untrusted` asks about: neither is stricter.
_STRICTER_APPROVALS = {
    "on-failure": ("on-request", "untrusted", "never"),
    "on-request": ("untrusted", "never"),
}
_NO_ACCESS = ("permissionPromptTimeoutSeconds", "statusLine", "review.timeoutSeconds")

_ENTRY_SENTENCES = {
    "filesystem.allowRead": "Read {}",
    "filesystem.allowWrite": "Write {}",
    "network.allowedDomains": "Connect to {}",
    "network.allowUnixSockets": "Connect to the socket {}",
    "allowedTools": "Run the tool {}",
    "approvedPrefixes": "Run commands that start with {} without asking",
    "escalatedPrefixes": "Run commands that start with {} outside the sandbox",
    "passEnv": "Pass the variable {} to commands",
}
_CONSEQUENCES = {
    "enabled": "switches the sandbox off",
    "sandboxUserShell": "runs your ! commands outside the sandbox",
    "bubblewrapCommand": "runs that program outside the sandbox",
    "auditLog": "appends to that file",
    "review.baseUrl": "sends your commands there, and lets it approve them",
    "review.apiKeyEnv": "sends that variable to the reviewer",
    "network.forwardSshAgent": "lets commands use your SSH keys",
    "container.mountSsh": "lets commands use your SSH keys",
}


@dataclass(frozen=True)
class Vetted:
    """The project's layers without what waits, and a sentence for each wish that does."""

    layers: tuple[Layer, ...]
    waiting: dict[Wish, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(sorted(self.waiting)).encode()).hexdigest()[:32]


def vet(snapshot: Snapshot, record: TrustRecord) -> Vetted:
    names = definitions(snapshot.global_layers)
    baselines = [_Baseline(snapshot, name) for name in names] or [_Baseline(snapshot, None)]
    layers, waiting = [], {}
    for layer in snapshot.project_layers:
        held: dict[Key, set[str]] = {}
        for wish, value in wishes(layer, snapshot.locations):
            is_entry = isinstance(layer.values[wish.key], list)
            if wish in record.accepted:
                continue
            if not all(
                base.has(wish, value) if is_entry else base.permits(wish.key, value) for base in baselines
            ):
                waiting[wish] = _sentence(wish, value, is_entry)
                held.setdefault(wish.key, set()).add(value if is_entry else "")
        values = dict(layer.values)
        for key, entries in held.items():
            # A list stays even if nothing is left in it, because replacing the default narrows.
            if isinstance(values[key], list):
                values[key] = [entry for entry in values[key] if entry not in entries]
            else:
                del values[key]
        layers.append(replace(layer, values=values))
    return Vetted(tuple(layers), waiting)


def _sentence(wish: Wish, value: Any, is_entry: bool) -> str:
    name = dotted(wish.key)
    what = shown(whole(value)) + (f" (a symlink to {shown(wish.target)})" if wish.target else "")
    if is_entry:
        return f"{_ENTRY_SENTENCES.get(name, 'Add {}').format(what)} ({name})"
    if wish.key[0] == "tools":
        return (
            f"Run the tool {shown(wish.key[1])} with the capabilities {shown(value['capabilities'])} (tools)"
        )
    consequence = _CONSEQUENCES.get("enabled" if (name, value) == ("level", "yolo") else name)
    return f"Set {name} to {what}" + (f", which {consequence}" if consequence else "")


class _Baseline:
    """The policy with no project file, in one named sandbox or in none."""

    def __init__(self, snapshot: Snapshot, name: str | None) -> None:
        self._snapshot = snapshot
        self._name = name
        self._merged = merge(snapshot, name)
        self._meanings: dict[Key, set[Hashable]] = {}

    def permits(self, key: Key, value: Any) -> bool:
        name = ".".join(key)
        current = self._merged.scalars.get(key, self._defaults.get(key))
        if key[0] == "tools":
            # Every capability is one more check that the tool has to pass.
            return current is not None and set(value["capabilities"]) >= set(current["capabilities"])
        if key[0] == "presets":
            return current is not False or value is False
        if value == current or name in _NO_ACCESS:
            return True
        if name == "approvalPolicy":
            return value in _STRICTER_APPROVALS.get(str(current), ())
        order = _ORDERS.get(name)
        return order is not None and order.index(value) < order.index(current)

    def has(self, wish: Wish, text: str) -> bool:
        """Whether adding this entry to its list would allow nothing new."""
        is_path = wish.key in (ALLOW_READ, ALLOW_WRITE)
        if is_path and self._name is not None and is_dot(text):
            return True
        if meaning(wish.key, text, self._snapshot.locations) in self._listed(wish.key):
            return True
        return is_path and self._covers(wish, text)

    def _listed(self, key: Key) -> set[Hashable]:
        if key not in self._meanings:
            texts = [entry.text for entry in self._merged.entries(key)]
            kept = (text for text in texts if self._name is None or not is_dot(text))
            self._meanings[key] = {meaning(key, text, self._snapshot.locations) for text in kept}
        return self._meanings[key]

    def _covers(self, wish: Wish, text: str) -> bool:
        """Naming a path also outranks a deny, and lifts a protection, so each must already allow it."""
        policy, writing = self._policy, wish.key == ALLOW_WRITE
        action, decide = (Action.WRITE, decide_write) if writing else (Action.READ, decide_read)
        for path in filter(
            None, (allowances([Entry(text, "")], self._snapshot.locations)[0].anchor, wish.target)
        ):
            if decide(policy, Request(action, path, by_shell=False)).ground is not Ground.ALLOWED:
                return False
            if policy.files.host.secrets.below(path) or (writing and protection(policy, path, subtree=True)):
                return False
        return True

    @cached_property
    def _defaults(self) -> dict[Key, Any]:
        return default_values()

    @cached_property
    def _policy(self) -> Policy:
        # A flag can raise the level later, so judge paths at the level where they matter.
        return replace(build(self._snapshot, self._merged, self._name, Options()), level=Level.WRITE)
