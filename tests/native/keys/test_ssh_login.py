"""git over ssh, through the proxy, to a real sshd, with `~/.ssh` as people have it."""

import pytest

from tests.support import keys
from tests.support.git import IDENTITY, on_host
from tests.support.keys import HOST, USER
from tests.support.servers import Servers

pytestmark = pytest.mark.native

CONFIG = """
Include conf.d/*
Host *
  AddKeysToAgent yes
  ControlMaster auto
  ControlPath ~/.ssh/control-%p
"""


@pytest.fixture
def place(world, key):
    """`origin` is on the server. Gives the login as a prompt names it."""
    host_key = keys.make_key(world.root / "host-key")
    with Servers() as servers:
        port = keys.start_sshd(world, servers, key, host_key)
        world.write(key.parent / "config", CONFIG)
        forge = f"Host forge\n  HostName {HOST}\n  Port {port}\n  IdentityFile {key}\n  IdentitiesOnly yes\n"
        world.write(key.parent / "conf.d/forge", forge)
        known = world.write(key.parent / "known_hosts", f"[{HOST}]:{port} {keys.public(host_key)}")
        world.write(world.home / ".gitconfig", IDENTITY)
        remote = world.outside / "app.git"
        on_host(world, f"ssh-keygen -qHf {known}; git init -q --bare {remote}; git init -q")
        on_host(world, f"git remote add origin forge:{remote}; git commit -q --allow-empty -m First")
        keys.send_ssh_home(world)
        yield f"{USER}@{HOST}:{port}"


def test_a_push_asks_for_the_host_and_the_key_and_a_fetch_does_not_ask_again(
    world, key, place, asking, connect
):
    panel = connect("agent")
    with keys.ssh_agent(world, key):
        done, prompts = asking("git push -q origin main", lambda _: "session")
        assert (done.returncode, done.stderr) == (0, "")
        target = f"ssh:{keys.fingerprint(key)} to {place}"
        assert [prompt["target"] for prompt in prompts] == [place.partition("@")[2], target]
        assert f"log in to {place} with your SSH key one@laptop" in prompts[1]["reason"]
        assert on_host(world, "git log --format=%s main", world.outside / "app.git") == "First\n"

        done, prompts = asking("git fetch -q")
        assert (done.returncode, prompts) == (0, [])
        assert keys.reachable(world, keys.ssh_secrets(key), key) == set()
        assert [(used["id"], used["uses"]) for used in panel.call("live")["credentials"]] == [(target, 2)]

        panel.call("revoke_credential", credential=target)
        done, prompts = asking("git fetch -q", "abort")
        assert "Permission denied" in done.stderr and [prompt["target"] for prompt in prompts] == [target]


def test_the_agent_that_the_config_names_is_filtered_too(world, key, place, asking):
    world.configure(network={"allowedDomains": [place.partition("@")[2]]})
    with keys.ssh_agent(world, key):
        world.write(key.parent / "conf.d/agent", f'IdentityAgent "{world.env.pop("SSH_AUTH_SOCK")}"\n')
        done, prompts = asking("git push -q origin main")
        assert (done.returncode, [prompt["action"] for prompt in prompts]) == (0, ["credential"]), done.stderr


def test_a_forwarded_agent_does_not_ask(world, key, place, asking):
    world.configure(network={"allowedDomains": [place.partition("@")[2]], "forwardSshAgent": True})
    with keys.ssh_agent(world, key):
        done, prompts = asking("git push -q origin main && ssh-add -D")
        assert (done.returncode, prompts) == (0, []), done.stderr


def test_a_key_that_is_not_loaded_is_named(world, key, place, asking):
    world.configure(network={"allowedDomains": [place.partition("@")[2]]})
    with keys.ssh_agent(world):
        done, prompts = asking("git push -q origin main")
        assert not prompts and "The user can run: ssh-add ~/.ssh/id_ed25519" in done.stderr


def test_landlock_needs_rules_for_the_public_files_only(world, key, place, asking):
    public = [".", "~/.ssh/config", "~/.ssh/conf.d", "~/.ssh/known_hosts", "~/.ssh/id_ed25519.pub"]
    network = {"allowedDomains": [place.partition("@")[2]]}
    world.configure(backend="landlock", network=network, filesystem={"allowRead": public})
    signing = f"-c gpg.format=ssh -c user.signingKey={key}.pub"
    with keys.ssh_agent(world, key):
        done, prompts = asking(f"git {signing} commit -qS --allow-empty -m Two && git push -q origin main")
    assert done.returncode == 0, done.stderr
    assert [prompt["target"].partition(" ")[2] for prompt in prompts] == ["signs git", f"to {place}"]
