import pytest

from tests.support.terminal import windows


@pytest.fixture
def window(world):
    with windows(world) as open_window:
        yield open_window
