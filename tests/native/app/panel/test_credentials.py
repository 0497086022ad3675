"""The panel lists credentials, and one key revokes."""

import pytest

from tests.support import keys, panel_session
from tests.support.panel import open_agent, open_panel, start, stored

pytestmark = pytest.mark.native

SIGN = "echo | ssh-keygen -Y sign -n git -f ~/.ssh/id.pub"


async def test_a_key_is_shown_once_used_and_asks_again_once_revoked(world):
    key = keys.make_key(world.home / ".ssh/id", comment="[bold]one\x1b[2K")
    config = world.configure(allowedCredentials=["ssh:* signs git"])
    with keys.ssh_agent(world, key):
        async with open_panel(world) as panel, open_agent(world.locations) as agent:
            assert (await start(agent, SIGN))["status"] == 0
            await panel.sees("SSH key [bold]one‹ESC›[2K", "git signatures", "used at")
            status = world.sandgate("status").stdout
            assert "SSH key [bold]one‹ESC›[2K" in status and "git signatures" in status

            await panel.press("v")
            await panel.sees("Used to sign a git commit or tag.")
            await panel.press("r")
            await panel.sees("revoked; used at")
            assert not stored(config).get("allowedCredentials")

            signing = start(agent, SIGN)
            await panel.sees("Use a credential", keys.fingerprint(key)[:20])
            await panel.press("escape")
            assert (await signing)["status"]


async def test_the_cursor_stays_on_its_credential_and_never_slides_to_another(world, session):
    def listed(*names):
        credentials = [{"id": f"env:{name}", "name": name, "places": ["example.com"]} for name in names]
        session.emit("live", live=panel_session.live(credentials=credentials).model_dump())

    session.replies["revoke_credential"] = {"message": "Revoked it."}
    async with open_panel(world, (44, 24)) as panel:
        await panel.press("v")
        await panel.sees("None yet.")
        listed("ONE", "TWO")
        await panel.sees("env:ONE", "not used yet")
        await panel.press("down")
        await panel.sees("env:TWO")
        listed("NEW", "ONE", "TWO")
        await panel.sees("NEW")
        await panel.press("r")
        await panel.sees("Revoked it.")
        listed("NEW", "ONE")
        await panel.loses("TWO")
        await panel.press("r")
        await panel.press("escape")
        await panel.settle()
        assert session.sent("revoke_credential") == [{"credential": "env:TWO"}]


async def test_a_masked_token_is_listed_by_name_and_never_by_value(world):
    world.env["FORGE_TOKEN"] = "dummy-value-0123456789"
    mask = {"name": "FORGE_TOKEN", "mode": "mask", "injectHosts": ["api.example.com"]}
    world.configure(credentials={"envVars": [mask]})
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await start(agent, "true")
        await panel.press("v")
        await panel.sees("env:FORGE_TOKEN", "api.example.com", "not used yet")
        await panel.press("r")
        await panel.sees("revoked; not used yet")
        status = world.sandgate("status").stdout
        assert "env:FORGE_TOKEN" in status and "dummy-value" not in status + panel.text


async def test_a_push_shows_its_repository_and_each_ref_once(world, session):
    async with open_panel(world) as panel:
        session.show_prompt(
            action="push",
            target="example.com/team/app create:new delete:old",
            reason="This push to example.com/team/app creates new, deletes old.",
            detail="create new  at 1111111111\ndelete old  was 2222222222",
        )
        await panel.sees("example.com/team/app", "create new at 1111111111", "delete old", "deletes from")
        assert "creates new" not in panel.text
