"""One request from the bridge, with what the slash commands and dialogs need to serve it."""

import os
from collections.abc import Mapping
from typing import Any

from ...config.edit.editor import ConfigEditor
from ...config.flags import Options
from ...policy.model import Policy
from ...policy.patterns import as_entry
from ...policy.types import Scope
from ...protocol.replies import Status
from ...protocol.requests import Reload
from ...session.server.call import Call
from ...session.status import session_status

Key = tuple[str, ...]


class PiContext:
    def __init__(self, call: Call) -> None:
        self._call = call
        # Any operation of the protocol, performed as this pi.
        self.ask = call.invoke
        self.locations = call.session.locations
        self.editor = ConfigEditor(self.locations)

    @property
    def policy(self) -> Policy:
        return self._call.policy

    @property
    def options(self) -> Options:
        """This pi's flags, with what has been switched since."""
        return self._call.session.policies.options_of(self._call.peer)

    def status(self) -> Status:
        return session_status(self._call.session, self._call.peer)

    def save(self, values: Mapping[Key, Any]) -> str:
        """Set keys in the project's config, and say so. None unsets one."""
        for key, value in values.items():
            self.editor.set(Scope.PROJECT, key, value)
        self.ask(Reload())
        return f"Saved in {self.short(self.locations.project_config)}."

    def short(self, path: str) -> str:
        return as_entry(path, project="/", home=self.locations.home)

    def absolute(self, typed: str) -> str:
        if typed == "~" or typed.startswith("~/"):
            typed = self.locations.home + typed[1:]
        return os.path.normpath(os.path.join(self.locations.project, typed))
