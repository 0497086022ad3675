import pytest

from tests.support.network import Lab
from tests.support.servers import Servers


@pytest.fixture
def servers():
    with Servers() as started:
        yield started


@pytest.fixture
def lab():
    made = Lab()
    yield made
    made.network.close()
