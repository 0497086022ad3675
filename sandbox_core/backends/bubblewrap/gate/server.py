"""One sandbox's gate: its mirror, served over the wire to its relay."""

import socket
from collections.abc import Iterable
from functools import partial

from ....gatekeeper import Gatekeeper
from ....linux.fuse.server import FuseServer
from ....policy.model import Policy
from .git_view import GitView
from .mirror import Mirror
from .visibility import Visibility

_CLOSE_SECONDS = 2


class Gate:
    """`wire` leads to the relay. When the gate ends it hangs up, which ends the relay and the sandbox."""

    def __init__(
        self,
        wire: socket.socket,
        policy: Policy,
        points: Iterable[tuple[str, bool]],
        *,
        guarded: bool,
        workspace: str,
    ) -> None:
        self._mirror = Mirror(policy, guarded=guarded)
        self.open_folders, self.handover = self._mirror.open_folders, self._mirror.handover
        self._git_view = GitView(self._mirror, workspace)
        self._git_view.install()
        self.keep_visible(points)
        self._server = FuseServer("gate", self._mirror, wire.fileno(), partial(_hang_up, wire))

    def keep_visible(self, points: Iterable[tuple[str, bool]]) -> None:
        """Name the paths that are about to be mounted, each with whether it is a folder."""
        self._mirror.landmarks.add(points, self._git_view.is_hidden_link)

    def shows(self, folder: str) -> bool:
        visibility = self._mirror.visibility_rules.of(folder, folder=True)
        return visibility in (Visibility.READABLE, Visibility.NAMED)

    def has_unread(self, path: str, thread: int) -> bool:
        return self._mirror.has_unread(path, thread)

    def attach(self, gatekeeper: Gatekeeper | None) -> None:
        self._mirror.gatekeeper = gatekeeper

    def close(self) -> None:
        """Once the wire has been shut down, wait until every prompt is withdrawn."""
        self._server.close(_CLOSE_SECONDS)


def _hang_up(wire: socket.socket) -> None:
    with wire:
        wire.shutdown(socket.SHUT_RDWR)
