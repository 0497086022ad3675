import pytest

from sandbox_core.network.transport import workers
from tests.support.network import Lab
from tests.support.servers import Servers


@pytest.fixture
def servers():
    with Servers() as started:
        yield started


@pytest.fixture
def lab(monkeypatch):
    monkeypatch.setattr(workers, "_IDLE_SECONDS", 0.05)
    made = Lab()
    yield made
    made.network.close()
