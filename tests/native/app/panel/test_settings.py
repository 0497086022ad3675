"""Settings, on real files and a real session."""

from pathlib import Path

from sandbox_core.config.saving import save_lock
from sandgate_app.panel.settings.form import LineRole
from tests.support.panel import open_agent, open_panel, stored


async def go_to(panel, *keys, title=None):
    def wanted(line):
        return line.keys == keys and line.role is not LineRole.HEADING and title in (None, line.title)

    await panel.pick(panel.main.settings.form, wanted)


async def enter_text(panel, text):
    await panel.sees("esc cancel")
    await panel.press("ctrl+u")
    await panel.type(text)
    await panel.press("enter")


async def test_a_list_is_added_to_edited_and_undone_and_keeps_its_comments(world):
    original = '{\n  // mine\n  "filesystem": {"denyWrite": [".env"]}\n}\n'
    path = world.write(".pi/sandbox.json", original)
    world.write("certs/a.pem")
    async with open_panel(world) as panel:
        await panel.press("3")
        await go_to(panel, "filesystem", "denyWrite")
        await panel.press("a")
        await panel.sees("Add to Never write")
        await panel.type("*.pem")
        await panel.sees("Matches 1 path now: ./certs/a.pem")
        await panel.press("enter")
        await go_to(panel, "filesystem", "denyWrite", title="*.pem")
        await panel.press("enter")
        await enter_text(panel, "*.key")
        await panel.until(lambda: "*.key" in [rule.text for rule in panel.context.link.status.rules])
        await go_to(panel, "filesystem", "denyWrite", title=".env")
        await panel.press("d")
        await panel.until(lambda: len(panel.context.history.done) == 3)
        assert stored(path)["filesystem"]["denyWrite"] == ["*.key"] and "// mine" in path.read_text()
        await panel.press("u", "u", "u")
        await panel.until(lambda: path.read_text() == original)


async def test_undos_wait_their_turn_behind_a_slow_save(world):
    original = '{"filesystem": {"denyWrite": ["one", "two", "three"]}}'
    path = world.write(".pi/sandbox.json", original)
    async with open_panel(world) as panel:
        await panel.press("3")
        for count, title in enumerate(("one", "two"), 1):
            await go_to(panel, "filesystem", "denyWrite", title=title)
            await panel.press("d")
            await panel.until(lambda count=count: len(panel.context.history.done) == count)
        await go_to(panel, "filesystem", "denyWrite", title="three")
        with save_lock(world.locations):
            await panel.press("d", "u", "u", "u")
        await panel.until(lambda: not panel.context.history.done and path.read_text() == original)


async def test_values_show_their_source_and_are_checked_as_they_are_typed(world):
    world.configure(permissionPromptTimeoutSeconds=120)
    project = world.locations.project_config
    async with open_panel(world) as panel:
        await panel.press("3")
        await panel.sees("Prompt timeout global · 2 minutes")
        await go_to(panel, "permissionPromptTimeoutSeconds")
        await panel.press("enter")
        await enter_text(panel, "-1")
        await panel.sees("greater than or equal to 0")
        assert stored(project) is None
        await enter_text(panel, "30")
        await panel.sees("Prompt timeout 30 seconds •")
        await go_to(panel, "network", "mode")
        await panel.press("enter")
        await panel.sees("ask now")
        await panel.press("up", "enter")
        await panel.sees("Other hosts off •")
        await go_to(panel, "presets", "go")
        await panel.press("space")
        await panel.sees("go off •")
        await go_to(panel, "permissionPromptTimeoutSeconds")
        await panel.press("d")
        await panel.sees("Prompt timeout global · 2 minutes")
    assert stored(project) == {"network": {"mode": "off"}, "presets": {"go": False}}


async def test_an_inherited_entry_is_changed_at_its_own_scope_and_switching_off_asks(world):
    path = world.configure(network={"allowedDomains": ["example.com"]})
    async with open_panel(world) as panel:
        await panel.press("3")
        await go_to(panel, "network", "allowedDomains", title="example.com")
        await panel.press("d")
        await panel.sees("This comes from the global file")
        await panel.press("s")
        await panel.sees("Global settings")
        await panel.press("d")
        await panel.until(lambda: stored(path)["network"]["allowedDomains"] == [])
        await go_to(panel, "enabled")
        await panel.press("enter")
        await panel.sees("no sandbox in every project")
        await panel.press("enter")
        await panel.loses("Keep it on")
    assert "enabled" not in stored(path)


async def test_a_session_grant_moves_to_a_file(world):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await agent.call("grant", action="connect", rule="example.com", scope="session")
        await panel.press("3")
        await panel.pick(panel.main.settings.form, lambda line: line.grant)
        await panel.press("enter")
        await panel.sees("Move to a file")
        await panel.press("g", "enter")
        await panel.loses("Session grants")
        assert stored(world.locations.global_config) == {"network": {"allowedDomains": ["example.com"]}}
        await panel.until(lambda: "Saved connect" in panel.text)
        await panel.press("u")
        await panel.sees("Session grants")
        assert stored(world.locations.global_config) is None


async def test_sandboxes_and_projects_are_added_switched_and_removed(world):
    first = {"projects": [{"root": "~/work/project", "access": "read-write"}]}
    path = world.configure(sandboxes={"first": first})
    async with open_panel(world) as panel:
        await panel.press("3", "s")
        await go_to(panel, "sandboxes")
        await panel.press("a")
        await enter_text(panel, "second")
        await go_to(panel, "sandboxes", "second")
        await panel.press("enter")
        await go_to(panel, "sandboxes", "second", "projects")
        await panel.press("a")
        await enter_text(panel, "~/work")
        await panel.sees("read-only")
        await panel.press("down", "enter")
        await go_to(panel, "sandboxes", "second", "projects", 0)
        assert stored(path)["sandboxes"]["second"]["projects"] == [{"root": "~/work", "access": "read-only"}]
        await panel.until(lambda: "second" in panel.context.link.status.sandboxes)
        await panel.press("b")
        await panel.sees("first in use")
        await panel.press("down", "enter")
        await panel.until(lambda: panel.context.link.status.sandbox == "second")
        await panel.press("escape")
        await go_to(panel, "sandboxes", "first")
        await panel.press("d")
        await panel.until(lambda: list(stored(path)["sandboxes"]) == ["second"])


async def test_a_first_sandbox_starts_with_this_project_and_a_tool_with_a_capability(world):
    async with open_panel(world) as panel:
        await panel.press("3", "s")
        await go_to(panel, "tools")
        await panel.press("a")
        await enter_text(panel, "fetch")
        await panel.click("network.connect")
        await go_to(panel, "tools", "fetch")
        await go_to(panel, "sandboxes")
        await panel.press("a")
        await panel.sees("in every folder")
        await enter_text(panel, "work")
        await panel.until(lambda: len(panel.context.history.done) == 2)
    assert stored(world.locations.global_config) == {
        "tools": {"fetch": {"capabilities": ["network.connect"]}},
        "sandboxes": {"work": {"projects": [{"root": "~/work/project", "access": "read-write"}]}},
    }


async def test_a_project_in_playpens_own_file_is_edited_there(world):
    text = '{"version": 1, "sandboxes": {"work": {"projects": [{"root": "~/work", "access": "read-only"}]}}}'
    path = world.write(Path(world.locations.agent_dir, "extensions/pi-playpen/config.jsonc"), text)
    async with open_panel(world) as panel:
        await panel.press("3", "s")
        for keys in (("work",), ("work", "projects", 0), ("work", "projects", 0, "access")):
            await go_to(panel, "sandboxes", *keys)
            await panel.press("enter")
        await panel.sees("read-only now")
        await panel.press("up", "enter")
        await panel.until(lambda: panel.context.history.done)
        assert path.read_text() == text.replace("read-only", "read-write")
        await panel.press("u")
        await panel.until(lambda: path.read_text() == text)


async def test_the_raw_editor_saves_nothing_invalid_and_loses_no_outside_edit(world):
    path = world.write(
        ".pi/sandbox.json", '{\n  "level": "w",\n  "statusLine": true,\n  "enabled": true\n}\n'
    )
    async with open_panel(world) as panel:
        await panel.press("3", "r")
        await panel.sees("Valid.")
        area = panel.app.screen.area
        area.replace("x", (1, 12), (1, 13))
        await panel.press("ctrl+s")
        await panel.sees("Line 2, column 12")
        assert stored(path)["level"] == "w"
        area.replace("r", (1, 12), (1, 13))
        path.write_text(path.read_text().replace('"enabled": true', '"unknownTools": "deny"'))
        await panel.dismiss_toast()
        await panel.sees("Saving will join both edits")
        await panel.press("ctrl+s")
        await panel.sees("joined with yours")
        await panel.press("escape")
        await panel.sees("Discard?")
        await panel.press("enter")
        await panel.loses("Discard?")
        await panel.press("ctrl+s")
        await panel.sees("Project settings")
    assert stored(path) == {"level": "r", "statusLine": True, "unknownTools": "deny"}
