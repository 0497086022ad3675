import contextlib
import sys
from pathlib import Path

import pytest

from tests.support.session_forker import SessionForker
from tests.support.world import INSTALLED_COPY

# Starting a container engine and mounting NTFS need root. The others gain nothing from a second user.
NOT_AS_USER = (
    "backends/docker/",
    "session/test_caseless_volume.py",
    "agents/",
    "app/panel/",
    "faults/test_kills.py",
    "faults/test_load.py",
)
# Here the kernel treats root differently.
AS_BOTH = ("backends/", "limits/", "faults/test_broken_machines.py", "session/test_one_machine.py")


def pytest_itemcollected(item):
    """Share the tests out between root and an ordinary user, so that CI runs most of them once."""
    path = item.path.relative_to(Path(__file__).parent).as_posix()
    if not path.startswith(NOT_AS_USER) and "docker" not in item.name:
        item.add_marker("as_user")
        if not path.startswith(AS_BOTH):
            item.add_marker("user_is_enough")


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
