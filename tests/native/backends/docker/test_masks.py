import pytest

from tests.support import docker
from tests.support.forge import TOKEN, assert_absent

pytestmark = pytest.mark.native


def test_a_masked_variable_is_withheld_and_the_footer_says_why(world, container):
    mask = {"name": "GH_TOKEN", "mode": "mask", "injectHosts": ["api.example.com"]}
    settings = {"image": docker.IMAGE}
    world.configure(backend="docker", container=settings, passEnv=["*"], credentials={"envVars": [mask]})
    result = world.shell("env; false", env={"GH_TOKEN": TOKEN, "COPY": TOKEN, "OTHER": "passed"})
    assert "OTHER=passed" in result.stdout
    assert "adds no credentials for a container: GH_TOKEN" in result.stderr
    assert_absent(result)
