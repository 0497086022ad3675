"""Help, the palette, themes, scrolling and backend actions. The session is a fake."""

import asyncio

from sandbox_core.errors import BackendError, ConfigError
from sandbox_core.protocol.replies import Problem
from sandgate_app.panel.kit import themes
from tests.support.panel import open_panel, strips

DOCKER = {
    "name": "docker",
    "details": {"memory": "1 of 4 GB"},
    "actions": {"rebuild": "Build the image again"},
}


async def test_status_scrolls_through_ten_thousand_rules(world, session):
    session.set_status(
        rules=[{"list": "denyRead", "text": f"/srv/{n}", "source": "flag"} for n in range(10_000)]
    )
    async with open_panel(world, (44, 24)) as panel:
        await panel.sees("/srv/0 flag")
        await panel.press("pagedown")
        await panel.sees("/srv/20 flag")
        await panel.press("end", "pageup")
        await panel.sees("/srv/9999 flag")
        await panel.press("home")
        await panel.sees("workspace-write")


async def test_status_promises_no_host_to_a_container_without_a_network(world, session):
    session.set_status(network="off", offline=True)
    async with open_panel(world) as panel:
        await panel.sees("off the container has none")


async def test_a_lapse_and_a_gap_in_the_log_stand_above_every_tab(world, session):
    session.set_status(lapses=["fs.denyRead is not in force.", "Another."], audit_loss="It has lost 3.")
    async with open_panel(world) as panel:
        await panel.press("right")
        await panel.sees("fs.denyRead is not in force. Status has 1 more.", "It has lost 3.")


async def test_help_starts_with_the_tab_in_front(world, session):
    async with open_panel(world) as panel:
        await panel.press("right", "question_mark")
        await panel.sees("Keys", "Activity ↑↓ Pick a line", "Everywhere")
        await panel.press("escape")
        await panel.loses("Everywhere")


async def test_the_palette_changes_the_theme_and_it_is_remembered(world, session):
    async with open_panel(world) as panel:
        await panel.press("ctrl+p")
        await panel.sees("Backend actions")
        await panel.type("theme light")
        await panel.loses("Backend actions")
        await panel.sees("Theme: light")
        await panel.press("enter")
        await panel.until(lambda: panel.app.theme == themes.LIGHT.name)
    assert themes.preferred_theme(world.locations) is themes.LIGHT


async def test_no_color_draws_no_colour(world, session, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    world.env["NO_COLOR"] = "1"
    async with open_panel(world) as panel:
        session.show_prompt()
        await panel.sees("❯ a Abort")
        styles = {segment.style for strip in strips(panel.app) for segment in strip if segment.style}
        assert all(colour is None or colour.is_default for it in styles for colour in (it.color, it.bgcolor))


async def test_a_backend_action_shows_its_progress(world, session):
    finish = asyncio.Event()

    async def rebuild(action):
        session.emit("progress", request=1, text="Step 1/9 : FROM [base]")
        await finish.wait()
        return {"message": "The image is ready."}

    session.replies["backend"] = rebuild
    session.set_status(backend=DOCKER)
    async with open_panel(world) as panel:
        await panel.sees("Memory 1 of 4 GB")
        await panel.click("backend ")
        await panel.click("Build the image again")
        await panel.sees("Step 1/9 : FROM [base]", "working…")
        finish.set()
        await panel.sees("The image is ready.", "done")
    assert session.sent("backend") == [{"action": "rebuild"}]


async def test_a_backend_that_fails_says_why(world, session):
    async def fail(action):
        raise BackendError("No engine answers.")

    session.replies["backend"] = fail
    session.set_status(backend={**DOCKER, "problem": "Start dockerd."})
    async with open_panel(world) as panel:
        await panel.sees("■ blocked", "Nothing can run. Start dockerd.")
        await panel.press("a")
        await panel.click("Build the image again")
        await panel.sees("No engine answers.", "failed")


async def test_a_tiny_pane_and_a_huge_prompt_do_not_break_it(world, session):
    async with open_panel(world, (12, 5)) as panel:
        await panel.press(*"2354", "escape")
        session.show_prompt(action="write", detail="+line\n" * 5000, command="x" * 100_000)
        await panel.until(lambda: panel.app.presenter.screen.listening and panel.app.presenter.showing)
        await panel.pilot.resize_terminal(60, 30)
        await panel.sees("notes.md", "more lines", "g Global", "aborts in")


async def test_another_tools_broken_file_is_not_taken_for_one_with_a_like_name(world, session):
    file = world.locations.project_config + "c"
    session.set_status(problem=Problem.of(ConfigError("Expected a value.", file, 3, 9)))
    async with open_panel(world) as panel:
        await panel.sees("f fix it")
        await panel.press("f")
        await panel.sees("That is another tool's file")


async def test_a_status_that_cannot_be_read_is_logged_and_not_left_on_screen(world, session, caplog):
    async with open_panel(world) as panel:
        await panel.sees("● on")
        session.replies["status"] = {"state": "unheard of"}
        session.emit("changed")
        await panel.loses("● on")
    assert "Unexpected error while following the session's status" in caplog.text
