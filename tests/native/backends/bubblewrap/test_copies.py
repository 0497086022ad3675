"""ssh takes the files that its system-wide config includes, although their owner is not mapped."""

import contextlib
import os

import pytest

from sandbox_core.backends.bubblewrap import copies
from sandbox_core.host import ssh_config
from sandbox_core.policy.decide import decide
from sandbox_core.policy.types import Action, Request
from tests.support.guarded import Box

pytestmark = pytest.mark.native


@pytest.fixture
def box(world, monkeypatch):
    config = world.write(world.outside / "ssh_config", f'include = "{world.outside}/conf.d/*.conf" # ours\n')
    monkeypatch.setattr(ssh_config, "SYSTEM_CONFIG", str(config))
    (world.outside / "conf.d").mkdir()
    with contextlib.closing(Box(world, "bubblewrap")) as made:
        yield made


def test_an_included_file_applies_unless_it_is_denied(box, world, monkeypatch):
    included = world.outside / "conf.d/port.conf"

    def ssh(**rules):
        script = f"ssh -F {world.outside}/ssh_config -G example.com 2>&1"
        return box.shell(script, allow_read=(world.outside,), **rules)

    assert "\nport 22\n" in ssh().output
    if os.getuid():
        # The one file of root's that ssh is sure to understand.
        included.symlink_to("/etc/ssh/ssh_config")
        assert ssh().status == 0
        return
    # Root is mapped in its own sandbox, so another user plays its part.
    monkeypatch.setattr(copies, "_ROOT", 61235)
    for port in (2201, 2202):
        os.chown(world.write(included, f"Port {port}\n"), 61235, 61235)
        command = ssh()
        assert f"\nport {port}\n" in command.output
        assert command.gatekeeper.asked == []
    assert "2202" not in ssh(deny_read=(str(included),)).output
    included.chmod(0o666)
    assert "Bad owner or permissions" in ssh().output


def test_only_the_clients_settings_are_open(box):
    def readable(name):
        return decide(box.policy(), Request(Action.READ, f"/etc/ssh/{name}")).allowed

    assert readable("ssh_config.d/port.conf")
    assert not any(map(readable, ("ssh_host_ed25519_key", "sshd_config", "sshd_config.d/a.conf")))
