import contextlib
import sys

import pytest

from tests.support.session_forker import SessionForker
from tests.support.world import INSTALLED_COPY


@pytest.fixture(scope="session")
def session_forker():
    with contextlib.closing(SessionForker()) as forker:
        yield forker


@pytest.fixture
def world(world, request):
    """Its sessions are forked, unless the test is about how one starts or about an installed copy."""
    cold = INSTALLED_COPY or request.node.get_closest_marker("cold_start")
    # On macOS, a process is not safe to use after a fork.
    if sys.platform == "linux" and not cold:
        world.session_forker = request.getfixturevalue("session_forker")
    return world


@pytest.fixture(scope="session")
def pi_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("pi-cache")
