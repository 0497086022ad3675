"""The panel answers for the agent beside it, whatever flags that one was started with."""

import pytest

from sandbox_core.errors import RefusedError

pytestmark = pytest.mark.native


def test_the_panel_runs_commands_under_the_first_agents_flags(world, connect):
    panel = connect("panel")
    connect("agent", flags=["--add-dir", str(world.outside)])
    connect("agent", flags=["--sandbox", "r"])
    assert panel.run(f"echo made > {world.outside}/file")["status"] == 0
    assert (world.outside / "file").read_text() == "made\n"


@pytest.mark.parametrize("flag", ["--no-sandbox", "--sandbox=yolo"])
def test_the_panel_does_not_follow_an_agent_out_of_the_sandbox(world, connect, flag):
    world.configure(approvalPolicy="never")
    panel = connect("panel")
    connect("agent", flags=[flag])
    assert panel.run(f"touch {world.outside}/file")["status"] != 0
    assert not (world.outside / "file").exists()


def test_a_panel_with_a_ceiling_of_its_own_keeps_it(connect):
    panel = connect("panel", ceiling="r")
    connect("agent", flags=["--sandbox", "w"])
    assert panel.call("status")["level"] == "r"


def test_the_panel_cannot_switch_above_the_agents_ceiling(connect):
    panel, agent = connect("panel"), connect("agent", ceiling="r")
    with pytest.raises(RefusedError, match="PI_SANDBOX_LEVEL"):
        panel.call("switch", level="w")
    assert panel.call("status")["level"] == agent.call("status")["level"] == "r"


def test_the_status_names_an_agents_backend_where_it_is_not_the_one_shown(world, connect):
    connect("agent", flags=["--backend", "landlock"])
    assert "workspace-write, landlock" in world.sandgate("status").stdout
    assert "workspace-write, landlock" not in world.sandgate("status", "--backend", "landlock").stdout
