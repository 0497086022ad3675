"""git with `gpg.format=ssh`, and ssh-add, against the user's real agent."""

import json
from pathlib import Path

import pytest

from tests.support import keys
from tests.support.git import on_host

pytestmark = pytest.mark.native

COMMIT = "git commit -q --allow-empty -m Signed"


def sign_with(world, key, named):
    signers = world.write(world.home / ".config/signers", f"# Ours\none@example.com {keys.public(key)}")
    keys.git_signs_with(world, gpg_format="ssh", user_signingKey=named, gpg_ssh_allowedSignersFile=signers)


@pytest.mark.parametrize("named", ["~/.ssh/id_ed25519.pub", "~/.ssh/id_ed25519", "key::{}"])
def test_a_signed_commit_and_tag_ask_once(world, key, asking, named):
    sign_with(world, key, named.format(keys.public(key).strip()))
    with keys.ssh_agent(world, key):
        done, prompts = asking(
            f"{COMMIT} && git tag -s -m One v1 && git log -1 --format=%G? && git tag -v v1"
        )
        assert done.returncode == 0 and done.stdout.startswith("G\n"), done.stderr
        assert [prompt["target"] for prompt in prompts] == [f"ssh:{keys.fingerprint(key)} signs git"]
        assert "sign a git commit or tag with your SSH key one@laptop" in prompts[0]["reason"]
        assert keys.reachable(world, keys.ssh_secrets(key), key) == set()
    on_host(world, "git verify-commit HEAD; git verify-tag v1")


def test_a_missing_agent_and_a_key_that_is_not_loaded_are_named(world, key, asking):
    sign_with(world, key, "~/.ssh/id_ed25519")

    def complaint():
        done, prompts = asking(COMMIT)
        assert done.returncode and not prompts
        return done.stderr

    assert "SSH_AUTH_SOCK names no SSH agent" in complaint()
    with keys.ssh_agent(world, keys.make_key(world.root / "other")):
        assert "no agent has it. The user can run: ssh-add ~/.ssh/id_ed25519" in complaint()
    assert f"No SSH agent answers at {world.root}/agent" in complaint()


def test_the_agent_cannot_be_managed(world, key):
    world.configure(allowedCredentials=["ssh:*"])
    with keys.ssh_agent(world, key):
        done = world.shell("ssh-keygen -qt ed25519 -N '' -f new; ssh-add new || ssh-add -D")
        assert done.returncode and "Refused to add a key" in done.stderr and "to remove keys" in done.stderr
        assert on_host(world, "ssh-add -L") == keys.public(key)
    entries = map(json.loads, Path(world.locations.audit_log).read_text().splitlines())
    assert [entry["decision"] for entry in entries if entry["target"] == "ssh:agent"] == ["deny", "deny"]


def test_a_program_that_is_called_ssh_gets_only_what_is_public(world, key):
    ssh, other = key.parent, world.write(world.home / "notes", "dummy note")
    files = {
        world.write(ssh / "config", f"Include conf.d/* {world.project}/more\n"): True,
        world.write(ssh / "conf.d/work", "Host work\n  Port 2222\n"): True,
        world.write(ssh / "conf.d/jump", "ProxyCommand sshpass -p dummy ssh jump\n"): False,
        world.write(ssh / "known_hosts", f"example.com {keys.public(key)}"): True,
        world.write(ssh / "passwords.txt", "dummy"): False,
        world.write(ssh / "both.pub", keys.public(key) + key.read_text()): False,
        key: False,
        other: False,
    }
    world.write("more", f"Include {other}\n")

    def readable(program):
        script = f'cp /bin/cat {program}; for f; do ./{program} "$f" >&2 && echo "$f"; done'
        return world.sandgate("run", "--", "sh", "-c", script, "sh", *files).stdout.split()

    assert readable("ssh") == [str(path) for path, public in files.items() if public]
    assert readable("other") == []
    world.configure(filesystem={"denyRead": ["~/.ssh"]})
    assert readable("ssh") == []
