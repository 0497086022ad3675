import contextlib

import pytest

from tests.support.bubblewrap import User
from tests.support.git import IDENTITY, LOCAL_SUBMODULES


@pytest.fixture
def user(world):
    world.write(world.home / ".gitconfig", IDENTITY + LOCAL_SUBMODULES)
    with contextlib.closing(User(world)) as made:
        yield made
