from sandbox_core.agents.pi import loader
from tests.support.world import REPOSITORY

BRIDGE = REPOSITORY / "sandbox_core" / "agents" / "pi" / "bridge" / "extension.js"


def test_the_bridge_stays_where_the_loaders_in_users_homes_look_for_it(world):
    assert BRIDGE.is_file()
    assert f'"bridge": "{BRIDGE}"' in loader.install(world.locations).read_text()
