import pytest

from sandbox_core.agents.pi import loader
from sandbox_core.agents.registry import agent_named

PI = agent_named("pi")


@pytest.mark.parametrize(
    ("args", "interactive"),
    [
        ([], True),
        (["-c", "install"], True),
        (["--", "-p"], True),
        (["-c", "-p"], False),
        (["install"], False),
    ],
)
def test_a_panel_is_wanted_only_beside_a_conversation(args, interactive):
    assert PI.is_interactive(args) is interactive


def test_the_doctor_does_not_take_a_strangers_file_for_the_bridge(world):
    path = world.write(loader.installed_path(world.locations), "// mine")
    assert [check.passed for check in PI.checks(world.locations)] == [False]
    path.unlink()
    PI.set_up(world.locations, [])
    assert [check.passed for check in PI.checks(world.locations)] == [True]
