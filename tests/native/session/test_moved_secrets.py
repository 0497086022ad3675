"""Secrets that only a later client's variables name."""

import pytest

pytestmark = pytest.mark.native


@pytest.fixture
def key(world, connect):
    world.configure(filesystem={"allowRead": ["~"]})
    key = world.write(world.home / "keys/private.key", "dummy")
    assert connect("library").run(f"cat {key}")["stdout"] == "dummy"
    return key


def test_a_commands_variable_hides_it_from_every_client(world, connect, key):
    client = connect("library")
    assert client.run(f"cat {key}", env={**world.env, "GNUPGHOME": str(key.parent)})["stdout"] == ""
    assert "It is a secret" in world.shell(f"cat {key}").stderr


def test_a_client_that_runs_no_command_is_heard_too(world, key):
    done = world.sandgate("check", "read", key, env={"KUBECONFIG": f"/nowhere:{key}"})
    assert "It is a secret" in done.stdout
