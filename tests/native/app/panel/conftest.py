import gc
import sys
import time

import pytest

from sandgate_app.cli.commands.panel import tune_interpreter
from tests.support.panel_session import FakeSession


@pytest.fixture
def session(world, monkeypatch):
    world.session_forker = None
    # A picture must not depend on when a rule's last use is looked up.
    monkeypatch.setattr("sandgate_app.panel.status.tab.USES_SECONDS", 3600)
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


@pytest.fixture(autouse=True)
def tuned_interpreter():
    """As in the panel's own process. With Python's defaults, collecting garbage takes a third of a test."""
    threshold, interval = gc.get_threshold(), sys.getswitchinterval()
    tune_interpreter()
    yield
    gc.set_threshold(*threshold)
    sys.setswitchinterval(interval)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    """These only spare the machine. No test is about their length."""
    for name in (
        "state.link.FIRST_RETRY_SECONDS",
        "state.link.STATUS_GAP_SECONDS",
        "settings.raw_editor.POLL_SECONDS",
    ):
        monkeypatch.setattr(f"sandgate_app.panel.{name}", 0.03)
