"""What reaches a real ssh-agent, and what the user is told of it."""

import socket
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.keys import ssh_messages as messages
from sandbox_core.keys.ssh_host_proof import is_signed_by
from sandbox_core.keys.ssh_messages import FAILURE, SIGNED, SUCCESS, Reader, string
from tests.support import keys

SESSION = b"s" * 32


def exchange(client, message):
    client.sendall(string(message))
    return messages.receive(client)


def sign_request(key, data, flags=0):
    return messages.SIGN + string(keys.blob(key)) + string(data) + flags.to_bytes(4)


def login(key, session=SESSION, user=b"git", host=None):
    method = b"publickey-hostbound-v00@openssh.com" if host else b"publickey"
    fields = string(user) + string(b"ssh-connection") + string(method) + b"\x01" + string(b"ssh-ed25519")
    data = string(session) + b"\x32" + fields + string(keys.blob(key))
    return sign_request(key, data + (string(keys.blob(host)) if host else b""))


def bind(host, signature, forwarding=False):
    fields = (messages.SESSION_BIND, keys.blob(host), SESSION, signature)
    return messages.EXTENSION + b"".join(map(string, fields)) + bytes([forwarding])


@pytest.fixture
def key(world):
    key = keys.make_key(world.home / ".ssh/id")
    with keys.ssh_agent(world, key):
        yield key


@pytest.fixture
def server(world, key):
    """`server(kind)` makes example.com's key, and its signature of the session."""

    def make(kind="ed25519"):
        host = keys.make_key(world.root / kind, kind)
        world.write(
            key.parent / "known_hosts", f"\ufeffexample.com,192.0.2.7 {keys.public(host).strip()}\r\n"
        )
        subprocess.run(["ssh-add", "-q", host], env=world.env, check=True)
        with socket.socket(socket.AF_UNIX) as agent:
            agent.connect(world.env["SSH_AUTH_SOCK"])
            return host, Reader(exchange(agent, sign_request(host, SESSION, flags=4))[1:]).string()

    return make


def asked(gatekeeper):
    return [request.target.partition(" ")[2] for request in gatekeeper.asked]


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_host_is_named_only_with_its_own_signature(key, server, attach, kind):
    host, signature = server(kind)
    client, gatekeeper = attach("SSH_AUTH_SOCK")
    assert exchange(client, bind(host, signature[:-1] + bytes([signature[-1] ^ 1]))) == FAILURE
    exchange(client, login(key))
    client, proven = attach("SSH_AUTH_SOCK")
    assert exchange(client, bind(host, signature)) == SUCCESS
    assert exchange(client, login(key, host=host)).startswith(SIGNED)
    assert (asked(gatekeeper), asked(proven)) == (["as git anywhere"], ["to git@example.com"])


def test_a_proof_covers_no_other_login(key, server, attach):
    host, signature = server()
    for forwarding, request in [
        (False, login(key, b"other")),
        (False, login(key, host=key)),
        (True, login(key)),
    ]:
        client, gatekeeper = attach("SSH_AUTH_SOCK")
        exchange(client, bind(host, signature, forwarding))
        exchange(client, request)
        assert asked(gatekeeper) == ["as git anywhere"]


def test_known_hosts_that_commands_can_write_name_nobody(key, server, attach):
    host, signature = server()
    client, gatekeeper = attach("SSH_AUTH_SOCK", allow_write=["~/.ssh/known_hosts"])
    exchange(client, bind(host, signature))
    exchange(client, login(key))
    assert asked(gatekeeper) == [f"to git@{keys.fingerprint(host)}"]


def test_a_users_name_cannot_pass_for_a_host_or_a_wildcard(key, attach):
    client, gatekeeper = attach("SSH_AUTH_SOCK")
    exchange(client, login(key, user=b"git@example.com *\n"))
    assert asked(gatekeeper) == ["as git%40example.com%20%2A%0A anywhere"]


def test_all_else_is_refused_unasked(world, key, attach):
    client, gatekeeper = attach("SSH_AUTH_SOCK")
    listed = exchange(client, messages.LIST)
    refused = [
        bytes([kind]) + rest for kind in range(256) for rest in (b"", string(b"x")) if kind != 11 or rest
    ]
    refused += [messages.EXTENSION + string(b"query"), sign_request(key, b"any data"), login(key)[:-1]]
    refused += [login(keys.make_key(world.root / "not-loaded"))]
    assert {exchange(client, message) for message in refused} == {FAILURE}
    assert (exchange(client, messages.LIST), gatekeeper.asked) == (listed, [])
    assert list(messages.identities(listed)) == [keys.blob(key)]
    client.sendall((messages.MAX_MESSAGE_BYTES + 1).to_bytes(4))
    assert client.recv(1) == b""


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_certificate_has_its_keys_fingerprint(world, kind):
    key = keys.make_key(world.root / "key", kind)
    subprocess.run(["ssh-keygen", "-qs", key, "-I", "one", f"{key}.pub"], check=True)
    assert messages.fingerprint(keys.blob(f"{key}-cert")) == keys.fingerprint(key)


@given(st.sampled_from([b"ssh-rsa", b"ssh-ed25519", b"ecdsa-sha2-nistp256", b"x"]), st.lists(st.binary()))
def test_a_malformed_key_proves_nothing(kind, fields):
    blob = string(kind) + b"".join(map(string, fields))
    assert not is_signed_by(blob, SESSION, blob)
