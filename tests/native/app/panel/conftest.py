import time

import pytest

from tests.support.panel_session import FakeSession


@pytest.fixture
def session(world, monkeypatch):
    return FakeSession(world.locations, monkeypatch)


@pytest.fixture
def utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def world(world, monkeypatch):
    """Doctor tries every backend, and must not reach this machine's own container engine."""
    world.env["DOCKER_HOST"] = f"unix://{world.root}/no-engine"
    monkeypatch.setenv("DOCKER_HOST", world.env["DOCKER_HOST"])
    return world
