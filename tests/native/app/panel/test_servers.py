"""A server in the sandbox is offered for publishing."""

import socket

import pytest

from sandbox_core.network.base import Server
from tests.support.panel import open_agent, open_panel, start
from tests.support.servers import Servers

pytestmark = pytest.mark.native

# Beside the dev server: a test's server on port 0, and one on a port that a test first had picked.
SERVE = """
import socket, sys
picked = socket.create_server(('127.0.0.1', 0))
with socket.create_server(('127.0.0.1', 0)) as finder:
    free = finder.getsockname()
handed = socket.create_server(free)
dev, other = (socket.create_server(('127.0.0.1', int(port))) for port in sys.argv[1:])
while True:
    dev.accept()[0].sendall(b'dev')
"""


def fetch(port):
    with socket.socket() as client:
        return None if client.connect_ex(("127.0.0.1", port)) else client.recv(9)


async def test_one_key_publishes_a_dev_server_and_temporary_ports_are_not_offered(world):
    world.write("serve.py", SERVE)
    with Servers() as held:
        port, other = sorted((held.reserved_port(), held.reserved_port()))
        async with open_panel(world) as panel, open_agent(world.locations) as agent:
            serving = start(agent, f"python3 serve.py {port} {other}")
            await panel.sees(f"A server listens on port {port}.", "1 more", "w publish")
            live = panel.context.link.live
            assert [server for server in live.servers if server.offered] == [Server(port), Server(other)]
            assert (len(live.servers), fetch(port)) == (4, None)
            await panel.press("w")
            await panel.sees(f"http://localhost:{port}/", f"A server listens on port {other}.")
            assert (fetch(port), fetch(other)) == (b"dev", None)
            await panel.press("i")
            await panel.loses("A server listens")
            await panel.press("w")
            await panel.click(f"Withdraw {port}")
            await panel.sees("no longer published")
            assert fetch(port) is None
            assert "A server listens" not in panel.text
            serving.cancel()
