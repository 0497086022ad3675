"""Asks the project's session if it has one, and the config files if not. It never starts a session."""

from sandbox_core.locations import Locations
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.replies import Status
from sandbox_core.protocol.requests import GetStatus


def attached(locations: Locations, flags: list[str]) -> Client | None:
    return Client.attach(locations, "cli", name="sandgate", flags=flags)


def current_status(locations: Locations, flags: list[str]) -> Status:
    if client := attached(locations, flags):
        with client:
            return client.ask(GetStatus())
    from sandbox_core.session import offline

    return offline.status(locations, flags)
