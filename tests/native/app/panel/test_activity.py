"""Activity and Try, on a real session and a real sandbox."""

import asyncio
import http.server
import threading

import pytest

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.audit.log import AuditLog
from sandbox_core.errors import SandgateError
from tests.support.panel import open_agent, open_panel, start, stored

pytestmark = pytest.mark.native


async def decision(agent, action, target):
    return (await agent.call("check", action=action, target=str(target)))["decision"]


async def test_one_key_grants_a_refusal_and_another_revokes_it(world):
    file = world.write(world.outside / "a.txt")
    world.configure(approvalPolicy="never")
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await panel.press("2", "d")
        await panel.sees("Nothing has run yet")
        await start(agent, f"cat {file}")
        await panel.pick(panel.main.activity.decisions, lambda line: line.entry.action == "read")
        await panel.sees("Refused", f"grants read {world.outside} (session)")
        await panel.press("g")
        await panel.sees(f"Granted read {world.outside}")
        assert await decision(agent, "read", file) == "allow"
        await panel.sees("r revoke")
        await panel.press("r")
        await panel.sees("Revoked read")
        assert await decision(agent, "read", file) == "deny"
        await panel.press("u")
        await panel.sees("Took back revoking read")
        assert await decision(agent, "read", file) == "allow"


async def test_the_details_name_the_rule_and_a_deny_cannot_be_granted_away(world):
    world.configure(filesystem={"denyWrite": ["*.pem"]})
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await start(agent, "touch key.pem")
        await panel.press("2", "d")
        await panel.pick(panel.main.activity.decisions, lambda line: line.entry.action == "write")
        await panel.sees("No grant overrides this")
        await panel.press("g", "enter")
        await panel.sees("What write", "In touch key.pem", "Rule *.pem global")
        assert await decision(agent, "write", "key.pem") == "deny"


async def test_the_past_is_read_folded_and_filtered(world):
    log = AuditLog(world.locations.audit_log)
    for index in range(2000):
        target, outcome = ("/srv/again", "deny") if index >= 1995 else (f"/srv/file-{index}", "allow")
        log.append(AuditEntry(time=index, action="read", target=target, decision=outcome, by="rule"))
    log.close()
    async with open_panel(world) as panel:
        await panel.sees("Latest", "/srv/again")
        await panel.press("2", "d")
        await panel.sees("1,996", "/srv/again ×5")
        await panel.press("slash")
        await panel.type("refused read")
        await panel.sees("1 of 1,996")
        await panel.press("escape", "home")
        await panel.sees("/srv/file-0")


async def test_a_row_counts_its_files_and_opens_them_also_in_a_later_panel(world):
    world.write("old.txt", "old\n")
    world.prepare_session()
    async with open_agent(world.locations) as agent:
        async with open_panel(world, (80, 30)) as panel:
            await start(agent, "echo new > old.txt; touch a b; exit 3")
            await agent.call("file.write", path=str(world.project / "c"), data="")
            await panel.press("2")
            await panel.sees("exit 3 3 files exit 3", "./c 1 file")
            # Its change is sealed only after its end has been reported.
            await start(agent, "touch $(seq 900)")
            await panel.sees("900 files")
        async with open_panel(world, (80, 30)) as panel:
            await panel.press("2")
            await panel.sees("3 files exit 3", "./c 1 file", "900 files")
            assert len(panel.main.activity.runs.items) == 3
            await panel.press("home", "enter")
            await panel.sees("diffs and undo")
            await panel.press("f", "enter")
            await panel.sees("~ old.txt", "+ a")


async def test_an_edit_is_one_row_and_a_narrow_pane_names_agents_once_there_are_two(world):
    world.configure(filesystem={"denyWrite": ["*.pem"]})
    file = str(world.write("a.txt", "old\n"))
    async with open_panel(world, (44, 24)) as panel, open_agent(world.locations) as agent:
        await agent.call("file.read", path=file, tool="edit")
        await agent.call("file.write", path=file, tool="edit", data="")
        with pytest.raises(SandgateError):
            await agent.call("file.write", path=str(world.project / "a.pem"), data="")
        await panel.press("2")
        await panel.sees("· edit ./a.txt ±1", "✗ write ./a.pem refused")
        assert len(panel.main.activity.runs.items) == 2
        await asyncio.to_thread(world.sandgate, "run", "--", "true")
        await panel.sees("· pi edit", "✓ run true")


@pytest.mark.parametrize("size", [(44, 9), (30, 12)])
async def test_a_short_pane_shows_a_rule_before_it_grants_it(world, size):
    file = world.write(world.outside / "wanted" / "a.txt")
    world.configure(approvalPolicy="never")
    async with open_panel(world, size) as panel, open_agent(world.locations) as agent:
        await start(agent, f"cat {file}")
        await panel.press("2", "up")
        await panel.until(lambda: getattr(panel.main.activity.offer, "rule", ""))
        await panel.settle()
        await panel.press("g")
        await panel.until(lambda: panel.app.screen is not panel.main, "a dialog in place of a grant")
        await panel.press("s")
        screens = []
        while panel.app.screen is not panel.main:
            await panel.until(panel._idle)
            assert await decision(agent, "read", file) == "deny"
            screens.append(panel.text)
            await panel.press("enter")
            await panel.until(panel._idle)
        await panel.sees("Granted")
        assert any("Grant read" in screen for screen in screens), screens


async def test_a_background_job_is_listed_and_stopped(world):
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await start(agent, "sleep 300 &")
        running = start(agent, "sleep 200")
        await panel.press("2")
        await panel.sees("sleep 300 & background", "▶ sleep 200")
        await panel.press("s")
        await panel.pick(panel.main.activity.commands, lambda command: command.state == "background")
        await panel.press("s")
        await panel.until(lambda: [it.command for it in panel.context.link.live.commands] == ["sleep 200"])
        await panel.press("s")
        await panel.sees("Let it run")
        assert not running.done()
        await panel.press("s", "enter")
        assert (await running)["aborted"]


async def test_access_that_outlives_its_rule_is_announced_with_an_offer_to_stop(world):
    file = world.write(world.outside / "a.txt")
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        rule = {"action": "write", "rule": str(world.outside), "scope": "session"}
        await agent.call("grant", **rule)
        command = start(agent, f"exec 3>> {file}; touch opened; sleep 200")
        await panel.until((world.project / "opened").exists)
        await agent.call("revoke", **rule)
        await panel.sees("Access outlives its rule in 1 command")
        await panel.press("x")
        await panel.sees("Let it run")
        await panel.press("s", "enter")
        assert (await command)["aborted"]
        await panel.loses("outlives")


async def test_each_host_shows_its_bytes(world):
    class Page(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"x" * 50_000)

    with http.server.HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        async with open_panel(world) as panel, open_agent(world.locations) as agent:
            command = start(agent, f"curl -sf -o /dev/null http://{host}/")
            await panel.sees("Connect", "1 of 1")
            await panel.press("s", "enter")
            assert (await command)["status"] == 0
            await panel.sees("Session grants", "connect")
            await panel.press("2")
            await panel.sees("↓50 kB")
            await panel.press("n")
            await panel.sees("Hosts in this session")
        server.shutdown()


async def test_try_answers_as_you_type_and_grants(world):
    world.configure(filesystem={"denyWrite": [".env"]}, network={"deniedDomains": ["bad.example.com"]})
    world.write(world.home / "reference" / "a.txt")
    async with open_panel(world) as panel:
        await panel.press("4")
        await panel.type(".env")
        await panel.sees("Read allowed", "Write refused global")
        await panel.press("ctrl+u")
        await panel.type("https://bad.example.com/page")
        await panel.sees("Reach refused")
        await panel.press("ctrl+u")
        await panel.type("~/ref")
        await panel.sees("~/reference/")
        await panel.press("tab")
        await panel.sees("Read asks you")
        await panel.until(lambda: panel.main.try_it.question.value == "~/reference/")
        await panel.until(lambda: not any(worker.node is panel.main.try_it for worker in panel.app.workers))
        await panel.press("enter")
        await panel.sees("Grant what?")
        await panel.press("enter")
        await panel.sees("Cancel")
        await panel.press("p", "enter")
        await panel.sees("Read allowed")
    assert "~/reference" in stored(world.locations.project_config)["filesystem"]["allowRead"]


async def test_try_runs_a_command_in_the_sandbox_and_stops_one(world):
    world.configure(filesystem={"denyWrite": [".env"]})
    async with open_panel(world) as panel:
        await panel.press("4", "down")
        await panel.type(r"printf '[b]%s\033[2J\n' $((6*7)); touch .env")
        await panel.press("enter")
        await panel.sees("[b]42‹ESC›[2J", "denyWrite", "exit 1")
        assert not (world.project / ".env").exists()
        panel.main.try_it.runner.input.put("echo \0")
        await panel.press("enter")
        await panel.sees("cannot contain NUL", "not run")
        await panel.type("sleep 200")
        await panel.press("enter")
        await panel.until(lambda: [it.command for it in panel.context.link.live.commands] == ["sleep 200"])
        await panel.press("escape")
        await panel.sees("stopped")
        await panel.until(lambda: not panel.context.link.live.commands)
