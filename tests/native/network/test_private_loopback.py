"""The network with a real namespace, where the test plays the commands and their guard."""

import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from sandbox_core.network.service import NetworkService
from sandbox_core.network.transport.dialing import dial
from tests.support.network import Command, network_policy
from tests.support.policies import ScriptedGatekeeper
from tests.support.servers import echo, echoes, read_all, read_head, read_until
from tests.support.world import eventually

pytestmark = pytest.mark.native

HOLDER = """
import fcntl, socket, struct
SIOCSIFFLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP))
channel = socket.socket(fileno=0)
while family := channel.recv(1):
    with socket.socket(family[0]) as made:
        socket.send_fds(channel, [b"."], [made.fileno()])
"""


class Space:
    def __init__(self):
        self._lock = threading.Lock()
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._holder = subprocess.Popen(["unshare", "-rn", sys.executable, "-c", HOLDER], stdin=theirs)
        self.network = NetworkService(self)

    def make_socket(self, family):
        with self._lock:
            self._channel.send(bytes([family]))
            return socket.socket(fileno=socket.recv_fds(self._channel, 1, 1)[1][0])

    def listening_ports(self):
        tables = [Path(f"/proc/{self._holder.pid}/net/{name}").read_text() for name in ("tcp", "tcp6")]
        rows = [line.split() for table in tables for line in table.splitlines()]
        return frozenset(int(row[1][-4:], 16) for row in rows if row[3] == "0A")

    def command(self, *allowed, guarded, policy=None, **rules):
        gatekeeper = ScriptedGatekeeper(policy or network_policy(allowed, **rules))
        return Command(gatekeeper, self.network.attach(gatekeeper, {}, guarded=guarded), self.connect)

    def connect(self, port):
        client = dial(["127.0.0.1"], port, self.make_socket)
        client.settimeout(30)
        return client

    def listen(self, port, address="127.0.0.1"):
        server = self.make_socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.settimeout(30)
        server.bind((address, port))
        server.listen()
        return server

    def close(self):
        self.network.close()
        self._channel.close()
        self._holder.wait()


@pytest.fixture
def space():
    made = Space()
    yield made
    made.close()


def published(port):
    return f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


def test_with_a_guard_a_granted_port_is_held_only_for_the_connection(space, servers):
    port, command = servers.start(echo).port, space.command(guarded=True)
    verdict = command.link.admit("127.0.0.1", port, "psql")
    assert not verdict.done()
    command.gatekeeper.grant(network_policy([f"localhost:{port}"]))
    assert verdict.result(30)
    assert not space.command(guarded=True, mode="off").link.admit("127.0.0.1", port, None).result(0)
    with space.connect(port) as client:
        assert echoes(client)
        space.listen(port).close()
        command.gatekeeper.policy = network_policy()
        space.network.policy_changed()
        with pytest.raises(ConnectionResetError):
            read_all(client)


def test_a_server_inside_comes_before_the_hosts_and_never_asks(space, servers):
    host, command = servers.start(echo), space.command(guarded=True, mode="off")
    with space.listen(host.port) as inside:
        command.link.listening(host.port)
        assert command.link.admit("127.0.0.1", host.port, None).result(0)
        with command.tunnel(f"localhost:{host.port}"):
            inside.accept()[0].close()
    assert (host.connections, command.gatekeeper.checked, space.network.traffic().hosts) == (0, [], ())


def test_polling_for_a_server_neither_asks_nor_takes_its_port(space, servers):
    port, command = servers.closed_port(), space.command("localhost", guarded=True)
    command.link.admit("127.0.0.1", port, None).result(0)
    space.listen(port).close()
    assert command.gatekeeper.checked == []


def test_without_a_guard_only_the_granted_port_answers_and_only_while_it_is_granted(space, servers):
    granted, other = servers.start(echo), servers.start(echo)
    command = space.command(f"localhost:{granted.port}", guarded=False)
    with pytest.raises(ConnectionRefusedError):
        space.connect(other.port)
    with space.connect(granted.port) as client:
        assert echoes(client)
        command.gatekeeper.policy = network_policy([f"localhost:{other.port}"])
        space.network.policy_changed()
        with pytest.raises(ConnectionResetError):
            read_all(client)
    with pytest.raises(ConnectionRefusedError):
        space.connect(granted.port)
    with space.connect(other.port) as client:
        assert echoes(client)


def test_without_a_guard_a_stricter_command_cannot_borrow_anothers_port(space, servers):
    server = servers.start(echo)
    trusted = space.command(f"localhost:{server.port}", guarded=False)
    strict = space.command(guarded=False)
    with pytest.raises(ConnectionResetError), space.connect(server.port) as client:
        read_all(client)
    assert server.connections == 0
    assert "a command that may not reach it" in trusted.gatekeeper.remarks[0]
    strict.link.close()
    with space.connect(server.port) as client:
        assert echoes(client)


@pytest.mark.parametrize(("guarded", "address"), [(True, "127.0.0.1"), (True, "::1"), (False, "0.0.0.0")])
def test_a_server_is_published_only_while_local_binding_is_allowed(space, servers, guarded, address):
    port, command = servers.reserved_port(), space.command(guarded=guarded)
    with space.listen(port, address) as server:
        if guarded:
            command.link.listening(port)
        space.network.policy_changed()
        assert not published(port)
        command.gatekeeper.policy = network_policy(allow_local_binding=True)
        space.network.policy_changed()
        assert published(port) and not published(command.link.proxy_port)
        with socket.create_connection(("127.0.0.1", port), 30) as browser, server.accept()[0] as visit:
            visit.sendall(b"page\n")
            assert read_until(browser, b"\n") == b"page\n"
            assert [connection.inbound for connection in space.network.traffic().connections] == [True]
            command.gatekeeper.policy = network_policy()
            space.network.policy_changed()
            assert not published(port)
            with pytest.raises(ConnectionResetError):
                read_all(visit)


def test_without_a_guard_a_new_server_is_found_and_nothing_runs_after_the_command(space, servers):
    port, command = servers.reserved_port(), space.command(guarded=False, allow_local_binding=True)
    with space.listen(port):
        eventually(lambda: published(port))
    command.link.close()
    eventually(lambda: not published(port))
    eventually(lambda: not any(isinstance(thread, threading.Timer) for thread in threading.enumerate()))


def test_a_port_that_the_host_uses_is_not_taken_from_it(space, servers):
    port, command = servers.start(echo).port, space.command(guarded=True, allow_local_binding=True)
    with space.listen(port):
        command.link.listening(port)
        with socket.create_connection(("127.0.0.1", port), 30) as client:
            assert echoes(client)
    assert f"port {port}: Address already in use" in command.gatekeeper.remarks[0]


def test_a_client_with_no_password_is_served_only_where_no_command_could_gain(space, servers):
    port = servers.start(echo).port

    def status(command):
        assert command.link.admit("127.0.0.1", command.link.proxy_port, "chromium").result(0)
        with command.send(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % port) as client:
            return int(read_head(client).split()[1])

    first = space.command("localhost", guarded=True)
    second = space.command(guarded=True, policy=first.gatekeeper.policy)
    assert status(second) == 200
    assert (len(first.gatekeeper.checked), len(second.gatekeeper.checked)) == (0, 1)
    assert status(space.command(guarded=True, mode="off")) == 407
