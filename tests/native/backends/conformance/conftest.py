"""Every backend that this OS has, and each of its weaker modes."""

import sys

import pytest

from sandbox_core.backends.registry import kind_named
from sandbox_core.policy.settings import BackendSettings, ContainerSettings
from tests.support import docker
from tests.support.any_backend import Bench
from tests.support.docker import engine  # noqa: F401
from tests.support.servers import Servers

# After the backend's name come the mechanisms that it has to do without.
VARIANTS = {
    "linux": [
        "bubblewrap",
        "bubblewrap-fuse-listener-native",
        "landlock",
        *(["docker", "docker-fuse"] * docker.POSSIBLE),
    ],
    "darwin": ["seatbelt"],
}.get(sys.platform, [])


@pytest.fixture(params=VARIANTS, ids=lambda variant: variant.replace("-", "-without-", 1))
def bench(request, world):
    name, *without = request.param.split("-")
    world.env["SANDGATE_WITHOUT"] = ",".join(without)
    if name == "docker":
        request.getfixturevalue("engine")
    container = ContainerSettings(image=docker.IMAGE, mount_cwd=True, network=True)
    made = Bench(world, BackendSettings(kind_named(name), container=container))
    yield made
    made.close()


@pytest.fixture
def servers():
    with Servers() as started:
        yield started
