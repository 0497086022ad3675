import time

import pytest

from tests.support.panel_stage import Stage


@pytest.fixture
def stage(world, monkeypatch):
    return Stage(world.locations, monkeypatch)


@pytest.fixture
def utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
