import pytest

from tests.support import keys
from tests.support.answering import Answerer


@pytest.fixture
def key(world):
    return keys.make_key(world.home / ".ssh/id_ed25519")


@pytest.fixture
def asking(world):
    """`asking(script, answer)` runs it, and gives its result and the prompts that it raised."""

    def run(script, answer="once", *flags):
        def choose(prompt):
            return answer if prompt["action"] == "credential" else "abort"

        with Answerer(world, answer if callable(answer) else choose) as user:
            return world.shell(script, *flags), user.take()

    return run
