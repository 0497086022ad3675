"""Banners, switches, trust and reconnecting, on a real session."""

import asyncio
import os
import signal

import pytest

from sandbox_core.locations import Locations
from sandbox_core.protocol.async_client import AsyncClient
from sandbox_core.protocol.startup import ensure_session, stop_session
from sandgate_app.cli.commands.demo import make_demo
from sandgate_app.panel.application import Panel
from sandgate_app.panel.tour import STEPS, TourPanel
from tests.support.panel import SHORT_DELAY, open_agent, open_panel, stored


async def test_switching_off_asks_first_and_is_then_on_every_tab(world):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await panel.press("o")
        await panel.sees("❯ n Keep it on")
        await panel.press("enter")
        await panel.loses("Keep it on")
        assert (await agent.call("status"))["state"] == "on"
        await panel.press("o")
        await panel.sees("Keep it on")
        await panel.press("y", "enter")
        await panel.loses("Keep it on")
        await panel.press("2")
        await panel.sees("SANDBOX OFF", "The sandbox is off.", "Timeline")
        assert "SANDBOX OFF" in panel.app.title
        assert (await agent.call("status"))["state"] == "off"
        await panel.click("turn it on")
        await panel.sees("● on")


async def test_the_level_changes_and_yolo_asks_first(world):
    async with open_panel(world) as panel:
        await panel.press("l")
        await panel.sees("❯ w workspace-write")
        await panel.press("r", "enter")
        await panel.sees("● on · read-only · 0 write paths")
        await panel.press("l")
        await panel.sees("❯ r read-only")
        await panel.press("y", "enter")
        await panel.sees("Drop the sandbox?")
        await panel.press("y", "enter")
        await panel.sees("SANDBOX OFF", "The level is yolo")


async def test_an_agent_with_no_sandbox_is_announced_and_can_be_put_in_it(world):
    async with open_panel(world) as panel, open_agent(world.locations, flags=["--no-sandbox"]):
        await panel.sees("AGENT UNCONFINED", "is not sandboxed", "o turn it on")
        await panel.press("o")
        await panel.loses("AGENT UNCONFINED")
        assert [agent.confined for agent in panel.context.link.status.agents] == [True]


async def test_choosing_the_sessions_level_brings_back_an_agent_that_left_it(world):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await agent.call("switch", level="yolo")
        await panel.sees("AGENT UNCONFINED", "l lower it")
        await panel.press("l")
        await panel.sees("❯ w workspace-write", "Also for pi")
        await panel.press("enter")
        await panel.loses("AGENT UNCONFINED")
        assert (await agent.call("status"))["level"] == "w"


async def test_choosing_the_sessions_sandbox_brings_back_an_agent_that_left_it(world):
    sandbox = {"projects": [{"root": str(world.project), "access": "read-write"}]}
    world.configure(defaultSandbox="first", sandboxes={"first": sandbox, "second": sandbox})
    async with (
        open_panel(world) as panel,
        open_agent(world.locations),
        open_agent(world.locations) as agent,
    ):

        def in_use():
            return [agent.sandbox for agent in panel.context.link.status.agents]

        await agent.call("switch", sandbox="second")
        await panel.until(lambda: in_use() == ["first", "second"])
        await panel.press("b")
        await panel.sees("❯ first", "Also for pi")
        await panel.press("enter")
        await panel.until(lambda: in_use() == ["first", "first"])


async def test_a_named_sandbox_promises_no_network_prompt_and_spells_its_root_from_home(world):
    world.configure(sandboxes={"only": {"projects": [{"root": "~/work/project", "access": "read-write"}]}})
    async with open_panel(world, (60, 40)) as panel:
        await panel.sees("never nothing asks", "off only allowed hosts", "~/work/project read-write")
        assert str(world.home) not in panel.text


async def test_the_panel_shows_the_agents_own_flags_while_it_is_there(world):
    sandbox = {"projects": [{"root": str(world.project), "access": "read-write"}]}
    world.configure(sandboxes={"first": sandbox, "second": sandbox})
    async with open_panel(world) as panel:
        await panel.sees("Locked.")
        async with open_agent(world.locations, flags=["--playpen", "second", "--sandbox", "r"]) as agent:
            await panel.sees("● on · read-only", "second")
            await panel.loses("Locked.")
            await panel.press("l")
            await panel.sees("❯ r read-only")
            await panel.press("w", "enter")
            await panel.sees("● on · write")
            assert (await agent.call("status"))["level"] == "w"
            await agent.call("goodbye")
        await panel.sees("Locked.")


async def test_an_agent_that_detached_is_announced(world):
    async with open_panel(world) as panel:
        async with open_agent(world.locations):
            await panel.sees(f"pid {os.getpid()}")
        await panel.sees("has detached")


async def test_a_reload_says_what_changed_and_a_broken_file_keeps_a_banner(world):
    path = world.configure()
    async with open_panel(world) as panel:
        world.configure(filesystem={"denyRead": ["[b]hidden"]})
        await panel.until(lambda: "[b]hidden" in panel.text.partition("Config reloaded")[2])
        await panel.dismiss_toast()
        path.write_text('{\n  "level": \n}\n')
        await panel.sees("The config is broken; the last good one applies", "sandbox.json:3:1")
        await panel.dismiss_toast()
        await panel.press("f")
        await panel.sees("Line 3, column 1")
        await panel.type('"r"')
        await panel.sees("Valid.")
        await panel.press("ctrl+s")
        await panel.sees("● on · read-only")
        await panel.loses("The config is broken")
    assert stored(path) == {"level": "r"}


async def test_an_untrusted_project_shows_what_it_wants(world):
    world.write(".pi/sandbox.json", '{"network": {"allowedDomains": ["example.com"]}}')
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await panel.sees("Trust this project?", "example.com", "❯ n Not now")
        await panel.press("enter")
        await panel.loses("Not now")
        await panel.sees("This project wants 1 change")
        assert (await agent.call("check", action="connect", target="example.com"))["decision"] == "ask"
        await panel.press("t")
        await panel.sees("Not now")
        await panel.click("accept 1 change")
        await panel.sees("❯ t Trust")
        await panel.press("enter")
        await panel.sees("May reach")
        assert (await agent.call("check", action="connect", target="example.com"))["decision"] == "allow"


async def test_an_outside_edit_is_one_key_from_acceptance(world):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        world.write(".pi/sandbox.json", '{"network": {"allowedDomains": ["example.com"]}}')
        await panel.sees("Trust this project?", "example.com", "^t trust")
        assert (await agent.call("check", action="connect", target="example.com"))["decision"] == "ask"
        await panel.press("ctrl+t")
        await panel.sees("May reach")
        assert (await agent.call("check", action="connect", target="example.com"))["decision"] == "allow"


async def test_a_session_that_died_is_replaced_and_the_panel_says_so(world):
    async with open_panel(world) as panel:
        link = panel.context.link
        first = link.status.pid
        os.kill(first, signal.SIGKILL)
        await panel.until(lambda: link.status and link.status.pid != first)
        await panel.sees("The session died.")
        await panel.press("c")
        await panel.loses("The session died.")


async def test_a_session_that_was_stopped_stays_stopped_until_asked_for(world, monkeypatch):
    looks, attach = [], AsyncClient.attach

    async def counted_attach(*args, **hello):
        looks.append(client := await attach(*args, **hello))
        return client

    monkeypatch.setattr(AsyncClient, "attach", counted_attach)
    async with open_panel(world) as panel:
        await asyncio.to_thread(stop_session, world.locations)
        await panel.sees("The session was stopped.")
        looks.clear()
        await panel.until(lambda: looks.count(None) >= 4, "the link to look for a session")
        assert "stopped" in panel.lines[0] and not os.path.exists(world.locations.socket)
        world.prepare_session()
        await asyncio.to_thread(ensure_session, world.locations)
        await panel.sees("● on")
        await asyncio.to_thread(stop_session, world.locations)
        await panel.sees("The session was stopped.")
        await panel.press("c")
        await panel.sees("● on")


async def test_in_the_wrong_folder_it_offers_the_live_sessions(world):
    world.prepare_session()
    await asyncio.to_thread(ensure_session, world.locations)
    elsewhere = Locations(world.outside, dict(world.env))
    async with open_panel(
        world, app=Panel(elsewhere, pick_session=True, key_delay_seconds=SHORT_DELAY), connected=False
    ) as panel:
        await panel.sees("No session runs in", "❯ project ~/work/project", "Start one here")
        await panel.press("enter")
        await panel.until(lambda: panel.app.next_project == str(world.project))
    assert len(world.session_pids()) == 1


@pytest.mark.native
async def test_doctor_tries_the_real_mechanisms(world):
    async with open_panel(world) as panel:
        await panel.click("Doctor")
        await panel.sees("bubblewrap works")


@pytest.mark.native
async def test_the_tour_starts_with_a_real_prompt_and_goes_to_its_end(world):
    (world.root / "demo").mkdir()
    locations = make_demo(str(world.root / "demo"))
    try:
        async with open_panel(world, app=TourPanel(locations, SHORT_DELAY)) as panel:
            await panel.sees("~/recipes", "1 of 1", "Press s, then Enter")
            await panel.press("s", "enter")
            await panel.sees("Soup: leeks", "exit 0")
            await panel.press("ctrl+n")
            await panel.sees("1 of 3", "Three wait", "cover 3 with ~/orders")
            await panel.press("c")
            await panel.sees("covers 3")
            await panel.press("s", "enter")
            await panel.sees("mon: 12", "tue: 12", "wed: 12")
            await panel.press("u")
            await panel.sees("Took back the grant of read ~/orders")
            for expected in ("# Shop", "denyRead", "Write a protected path"):
                await panel.press("ctrl+n")
                await panel.sees(expected)
            await panel.press("escape")
            await panel.sees("exit")
            await panel.press("ctrl+n")
            await panel.sees("28 files deleted")
            await panel.press("z")
            await panel.sees("menu/ and 28 paths in it")
            await panel.press("y", "enter")
            await panel.loses("28 files deleted")
            assert (world.root / "demo/home/shop/menu/day-28.txt").exists()
            await panel.press("ctrl+n", "ctrl+n")
            await panel.sees(f"{len(STEPS)} of {len(STEPS)}", "Project settings")
    finally:
        await asyncio.to_thread(stop_session, locations)
