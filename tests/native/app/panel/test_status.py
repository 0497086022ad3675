"""Status's rows and the timeline, on a real session."""

import pytest

from sandgate_app.panel.status.items import Rule, Topic
from tests.support.panel import open_agent, open_panel, start, stored

pytestmark = pytest.mark.native


async def pick_rule(panel, text):
    picker = panel.main.status.scroller
    found = await panel.until(lambda: [it for it in picker.items if isinstance(it, Rule) and it.text == text])
    picker.pick(found[0])


async def test_a_rule_is_explained_with_its_last_use_and_removed(world):
    config = world.configure(filesystem={"denyWrite": ["*.pem"]}, network={"allowedDomains": ["example.com"]})
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await start(agent, "touch a.pem")
        await panel.sees("just now · global")
        await pick_rule(panel, "example.com")
        await panel.press("r")
        await panel.sees("Revoked connect example.com")
        await pick_rule(panel, "*.pem")
        await panel.press("r")
        await panel.sees("Writing this is refused", "Used just now")
        assert stored(config)["filesystem"]["denyWrite"] == ["*.pem"]
        await panel.press("r", "enter")
        await panel.sees("Removed *.pem")
    assert stored(config) == {"filesystem": {"denyWrite": []}, "network": {"allowedDomains": []}}


async def test_a_denied_prefix_shows_its_last_use_and_can_be_removed(world):
    config = world.configure(deniedPrefixes=[["git", "push"]])
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await agent.call("ask", action="command", target="git push")
        await panel.sees("just now · global")
        await pick_rule(panel, "git push")
        await panel.press("r")
        await panel.sees("is refused without")
        await panel.press("r", "enter")
        await panel.sees("Removed git push")
    assert stored(config) == {"deniedPrefixes": []}


async def test_the_runtime_list_is_folded(world):
    async with open_panel(world, (120, 40)) as panel:
        await panel.sees("that programs need")
        assert "private temp" not in panel.text
        await panel.press("up")
        assert panel.main.status.scroller.picked is Topic.RUNTIME
        await panel.press("enter")
        await panel.sees("private temp")


async def test_a_sessions_grants_are_saved_under_their_common_parent(world):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        for name in "ab":
            await agent.call("grant", action="read", rule=f"~/notes/{name}", scope="session")
        await panel.sees("save them as rules")
        await panel.press("s")
        await panel.sees("2 grants as 1 rule", "in place of ~/notes/a, ~/notes/b")
        await panel.press("p", "enter")
        await panel.sees("Saved read ~/notes")
        await panel.loses("Session grants")
    assert stored(world.locations.project_config)["filesystem"]["allowRead"] == [".", "~/notes"]


async def test_the_timeline_has_a_row_for_each_command_which_opens_and_grants(world):
    world.configure(approvalPolicy="never")
    file = world.write(world.outside / "f")
    world.prepare_session()
    async with open_agent(world.locations) as agent:
        await start(agent, "exit 3")
        async with open_panel(world, (120, 40)) as panel:
            await start(agent, f"cat {file}; true")
            await panel.press("2")
            await panel.sees("pi exit 3 exit 3", "1 refused exit 0")
            assert len(panel.main.activity.runs.items) == 2
            await panel.press("up", "enter")
            await panel.sees("Began", "✗ read")
            await panel.press("escape")
            await panel.sees("grants read")
            await panel.press("g")
            await panel.sees("Granted read")
            assert (await start(agent, f"cat {file}"))["status"] == 0


async def test_settings_finds_a_value_and_moves_a_rule_to_the_other_file(world):
    config = world.configure(filesystem={"denyWrite": ["*.pem"]})
    async with open_panel(world) as panel:
        await panel.press("3")
        await panel.sees("workspace-write", "10 minutes")
        await panel.press("slash")
        await panel.type("10 min")
        await panel.until(lambda: panel.main.settings.form.selected.title == "Prompt timeout")
        await panel.press("ctrl+u")
        await panel.type(".pem")
        await panel.until(lambda: panel.main.settings.form.selected.title == "*.pem")
        await panel.press("enter", "m", "m", "enter")
        await panel.sees("Moved *.pem to the project file")
    assert stored(config)["filesystem"]["denyWrite"] == []
    assert "*.pem" in stored(world.locations.project_config)["filesystem"]["denyWrite"]


async def test_the_backend_picker_offers_only_what_runs_here(world):
    async with open_panel(world) as panel:
        await panel.press("3")
        await panel.pick(panel.main.settings.form, lambda line: line.keys == ("backend",))
        await panel.press("enter")
        await panel.sees("✗ docker", "It is for another system")
        offered = [choice.value for choice in panel.app.screen.choices.choices]
    assert offered[0] == "auto" and len(offered) > 1 and "docker" not in offered
