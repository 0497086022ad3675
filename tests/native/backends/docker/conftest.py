import pytest

from sandbox_core.backends.registry import kind_named
from sandbox_core.policy.settings import BackendSettings, ContainerSettings
from tests.support import docker
from tests.support.any_backend import Bench
from tests.support.docker import engine  # noqa: F401

collect_ignore_glob = [] if docker.POSSIBLE else ["test_*.py"]


@pytest.fixture
def container(world, engine):  # noqa: F811
    """Makes a docker backend with the given container settings."""
    made = []

    def make(**settings):
        chosen = ContainerSettings(**{"image": docker.IMAGE, **settings})
        made.append(Bench(world, BackendSettings(kind_named("docker"), container=chosen)))
        return made[-1]

    yield make
    for bench in made:
        bench.close()
    for name in engine.containers(world, "--all"):
        engine.docker("rm", "--force", name, check=False)
