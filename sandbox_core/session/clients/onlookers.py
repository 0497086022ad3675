"""Panels that are not connected to this session, but look at every project."""

import time

from ...faults import logged
from ...locations import Locations
from ...protocol import discovery
from ...protocol.requests import Role
from .peers import Peers

JOIN_SECONDS = 3


class Onlookers:
    def __init__(self, locations: Locations, peers: Peers) -> None:
        self._locations, self._peers = locations, peers
        self._join_by = time.monotonic() + JOIN_SECONDS
        self._posted = 0

    def let_them_join(self) -> None:
        """A new session's first request must not be refused because `--all` has not found it yet."""
        while (
            time.monotonic() < self._join_by
            and not self._peers.of(Role.PANEL, Role.PROMPTS)
            and discovery.all_are_watched(self._locations)
        ):
            time.sleep(0.01)

    def post_count(self, waiting: int) -> None:
        if waiting != self._posted:
            self._posted = waiting
            with logged("posting the number of prompts", OSError):
                discovery.post_waiting(self._locations, waiting)
