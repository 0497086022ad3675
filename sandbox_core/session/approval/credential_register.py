"""The credentials that the session has offered or used, by name. It holds no secret."""

import threading
import time
from collections.abc import Callable

from ...policy.types import Credential
from ...protocol.replies import CredentialInfo

MAX_CREDENTIALS = 1000


class CredentialRegister:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._known: dict[str, CredentialInfo] = {}
        self._ever_revoked: set[str] = set()

    def offer(self, target: str, credential: Credential) -> None:
        with self._lock:
            self._enter(target, credential)

    def note_use(self, target: str, credential: Credential, what: str) -> None:
        with self._lock:
            info = self._enter(target, credential)
            info.uses += 1
            info.last_used, info.last_use, info.revoked = self._clock(), what, False

    def revoke(self, target: str) -> CredentialInfo | None:
        with self._lock:
            if info := self._known.get(target):
                info.revoked = True
                self._ever_revoked.add(target)
            return info

    def was_revoked(self, target: str) -> bool:
        """From then on the setting that allowed it no longer does, and it needs a rule."""
        return target in self._ever_revoked

    def listed(self) -> list[CredentialInfo]:
        with self._lock:
            return [info.model_copy() for info in self._known.values()]

    def _enter(self, target: str, credential: Credential) -> CredentialInfo:
        if target not in self._known and len(self._known) >= MAX_CREDENTIALS:
            del self._known[min(self._known, key=lambda name: self._known[name].last_used or 0)]
        info = self._known.setdefault(target, CredentialInfo(id=target, name=credential.name))
        info.name, info.places = credential.name, list(credential.places)
        return info
