import contextlib

import pytest

from tests.support.guarded import Box


@pytest.fixture(params=["landlock", "bubblewrap", "bubblewrap in python"])
def box(request, world):
    with contextlib.closing(Box(world, request.param)) as made:
        yield made
