"""With no namespace, `admit` is all that stands between a command and the host's ports."""

import os
import socket

import pytest

from sandbox_core.network.transport.dialing import dial
from tests.support.network import PUBLIC, network_policy
from tests.support.policies import ScriptedGatekeeper
from tests.support.servers import echo, read_all, read_until


def announce(command, server):
    command.link.listening(server.port, os.fstat(server.fileno()).st_ino)


def test_a_host_port_is_held_until_it_is_granted(lab, servers):
    port, command = servers.start(echo).port, lab.command(guarded=True)
    verdict = command.link.admit("::ffff:127.0.0.1", port, "psql")
    assert not verdict.done()
    command.gatekeeper.grant(network_policy([f"localhost:{port}"]))
    assert verdict.result(30) is True


def test_an_abort_refuses_and_a_cancel_withdraws(lab, servers):
    port, command = servers.start(echo).port, lab.command(guarded=True)
    command.link.admit("127.0.0.1", port, None).cancel()
    assert command.gatekeeper.waiting[0][1].cancelled()
    verdict = command.link.admit("127.0.0.1", port, None)
    command.gatekeeper.abort()
    assert verdict.result(30) is False


def test_a_fault_while_admitting_is_logged_and_refuses(lab, servers, caplog):
    command = lab.command(guarded=True)
    verdict = command.link.admit("127.0.0.1", servers.start(echo).port, None)
    command.gatekeeper.waiting[0][1].set_result("not a decision")
    assert verdict.result(30) is False
    assert "admitting a connection" in caplog.text


def test_one_commands_server_is_open_to_the_next(lab, servers):
    server = servers.start(echo)
    announce(lab.command(mode="off", guarded=True), server)
    assert lab.command(mode="off", guarded=True).link.admit("127.0.0.1", server.port, None).result(0)


def test_listening_on_the_same_port_elsewhere_does_not_open_the_hosts_service(lab, servers):
    port, command = servers.start(echo).port, lab.command(mode="off", guarded=True)
    announce(command, servers.start(echo, ("127.0.0.2", port)))
    assert command.link.admit("127.0.0.2", port, None).result(0)
    assert not command.link.admit("127.0.0.1", port, None).result(0)


def test_a_port_where_nothing_listens_fails_without_asking(lab, servers):
    command = lab.command(guarded=True)
    assert not command.link.admit("127.0.0.1", servers.closed_port(), None).result(0)
    assert command.gatekeeper.checked == command.gatekeeper.remarks == []


def test_ignoring_the_proxy_fails_at_once_and_says_why(lab):
    command = lab.command("*", guarded=True)
    assert not command.link.admit(PUBLIC, 443, "tool").result(0)
    assert f"tool tried to reach {PUBLIC}:443 directly" in command.gatekeeper.remarks[0]


def test_a_command_on_the_hosts_network_is_held_to_a_narrowed_policy(lab):
    gatekeeper = ScriptedGatekeeper(network_policy(mode="open"))
    link = lab.network.attach(gatekeeper, {}, guarded=True, shared=True)
    assert (link.env, link.admit(PUBLIC, 443, None).result(0)) == ({}, True)
    gatekeeper.policy = network_policy(denied=["example.com"], mode="open")
    assert not link.admit(PUBLIC, 443, None).result(0)


def test_dialling_moves_on_from_an_address_that_refuses(servers):
    port = servers.start(echo).port
    servers.closed_port(("127.0.0.2", port))
    with dial(["127.0.0.2", "127.0.0.1"], port) as connection:
        assert connection.getpeername() == ("127.0.0.1", port)


def test_dialling_does_not_wait_for_an_address_that_is_silent(servers):
    port = servers.start(echo).port
    # With its backlog full, a listener drops new attempts without a word.
    with (
        socket.create_server(("127.0.0.2", port), backlog=0),
        socket.create_connection(("127.0.0.2", port)),
        dial(["127.0.0.2", "127.0.0.1"], port) as connection,
    ):
        assert connection.getpeername() == ("127.0.0.1", port)


def test_the_ssh_agent_is_forwarded_only_while_the_setting_is_on(lab, servers, world):
    servers.start(echo, str(world.outside / "agent"))
    env, temp = {"SSH_AUTH_SOCK": str(world.outside / "agent")}, {"private_temp": str(world.root / "tmp")}
    assert "SSH_AUTH_SOCK" not in lab.command(env=env, policy=temp).link.env

    command = lab.command(env=env, forward_ssh_agent=True, policy=temp)
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(command.link.env["SSH_AUTH_SOCK"])
        client.sendall(b"list\n")
        assert read_until(client, b"\n") == b"list\n"
        command.gatekeeper.policy = network_policy(policy=temp)
        lab.network.policy_changed()
        assert read_all(client) == b""
    command.link.close()
    with pytest.raises(FileNotFoundError):
        os.stat(command.link.env["SSH_AUTH_SOCK"])
