import pytest

from tests.support.configs import Configs


@pytest.fixture
def configs(world):
    return Configs(world)
