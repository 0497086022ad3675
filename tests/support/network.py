"""A real `NetworkService` whose names and addresses all lead to the test's own servers on loopback."""

import base64
import socket
from urllib.parse import urlsplit

from sandbox_core.network.service import NetworkService
from sandbox_core.network.transport.dialing import dial
from sandbox_core.policy.file_rules import FileRules
from sandbox_core.policy.model import NetworkRules, Policy
from sandbox_core.policy.types import Entry, NetworkMode
from tests.support.policies import ScriptedGatekeeper
from tests.support.servers import read_head

# Only ever handed to `Lab`'s dialer, which connects to loopback in its place.
PUBLIC = "93.184.216.34"


def network_policy(allowed=(), denied=(), mode="ask", sockets=(), policy=None, **rules):
    """`policy` holds other fields of the Policy."""

    def entries(texts):
        return tuple(Entry(text, "test") for text in texts)

    network = NetworkRules(
        NetworkMode(mode), entries(allowed), entries(denied), unix_sockets=entries(sockets), **rules
    )
    places = {"project": "/project", "home": "/home/me", "private_temp": "/private", "files": FileRules()}
    return Policy(**{**places, **(policy or {})}, network=network)


class Lab:
    def __init__(self):
        self.addresses = {}
        self.looked_up, self.dialled = [], []
        self.network = NetworkService(None, self._resolve, self._dial)

    def _resolve(self, name):
        self.looked_up.append(name)
        if not (found := self.addresses.get(name, [PUBLIC])):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return found

    def _dial(self, addresses, port):
        self.dialled.append(list(addresses))
        return dial(["127.0.0.1"], port)

    def command(self, *allowed, env=None, guarded=False, **rules):
        gatekeeper = ScriptedGatekeeper(network_policy(allowed, **rules))
        return Command(gatekeeper, self.network.attach(gatekeeper, env or {}, guarded=guarded))


def _connect_on_host(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


class Command:
    def __init__(self, gatekeeper, link, connect=_connect_on_host):
        self.gatekeeper, self.link, self._connect = gatekeeper, link, connect
        url = urlsplit(link.env["HTTPS_PROXY"])
        self.password = url.password.encode()
        login = base64.b64encode(f"{url.username}:{url.password}".encode())
        self.authorization = b"Proxy-Authorization: Basic %s\r\n" % login

    def send(self, data):
        client = self._connect(self.link.proxy_port)
        client.sendall(data)
        return client

    def request(self, line, headers=b"", body=b""):
        head = f"{line} HTTP/1.1\r\nHost: example.com\r\n".encode() + self.authorization + headers
        return self.send(head + b"\r\n" + body)

    def tunnel(self, target):
        client = self.request(f"CONNECT {target}")
        head = read_head(client)
        assert head.startswith(b"HTTP/1.1 200"), head
        return client

    def status_line(self, target):
        with self.request(f"CONNECT {target}") as client:
            return read_head(client).decode().splitlines()[0]
