import contextlib
import sys

import pytest

from tests.support.bubblewrap import Rig, User, unique_seconds


@pytest.fixture
def make_rig(world):
    with contextlib.ExitStack() as rigs:
        yield lambda without="": rigs.enter_context(contextlib.closing(Rig(world, without)))


@pytest.fixture
def rig(make_rig):
    made = make_rig()
    assert made.backend.abilities.holds_reads and made.backend.abilities.holds_writes
    return made


@pytest.fixture
def user(world):
    """Someone at `sandgate prompts`. The real home's Python is readable, as its preset would make it."""
    world.env["PYENV_ROOT"] = sys.base_prefix
    world.write(world.home / ".gitconfig", "[include]\npath = ~/.identity\n[init]\ndefaultBranch = main\n")
    world.write(world.home / ".identity", "[user]\nname = Some One\nemail = one@example.com\n")
    with contextlib.closing(User(world)) as made:
        yield made


@pytest.fixture
def marker():
    return unique_seconds()
