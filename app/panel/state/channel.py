"""A way to one project's session. With `--all`, prompts come through many."""

from typing import Protocol

from sandbox_core.locations import Locations
from sandbox_core.protocol.requests import Reply, SessionRequest


class Channel(Protocol):
    locations: Locations

    async def ask(self, request: SessionRequest[Reply]) -> Reply: ...


def project_name(project: str) -> str:
    return project.rpartition("/")[2] or "/"
