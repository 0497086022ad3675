import os

import pytest

from tests.support.forge import Forge
from tests.support.servers import Servers


@pytest.fixture
def servers():
    with Servers() as started:
        yield started


@pytest.fixture
def forge(world, servers):
    made = Forge(world, servers)
    # Node may have been built to read a config outside the sandbox.
    world.env |= {**made.env, "OPENSSL_CONF": os.devnull}
    world.write(world.home / ".started")
    return made


@pytest.fixture
def plain_forge(world, servers):
    return Forge(world, servers, "http")
