"""The user's own proxy."""

import pytest

from sandbox_core.network.proxy import socks
from sandbox_core.network.proxy.handshake import Handshake
from sandbox_core.network.proxy.upstream import upstream_for
from tests.support.servers import echo, make_certificate, read_all, read_head, read_until


def http_proxy(heads, status=b"200 OK"):
    def serve(connection):
        heads.append(read_head(connection))
        connection.sendall(b"HTTP/1.1 %s\r\n\r\nbanner\n" % status)
        if heads[-1].startswith(b"CONNECT"):
            echo(connection)

    return serve


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_tunnel_goes_through_it_with_its_login(lab, servers, tmp_path, monkeypatch, scheme):
    certificate, tls = make_certificate(tmp_path, ["IP:127.0.0.1"])
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    heads = []
    port = servers.start(http_proxy(heads), tls=tls if scheme == "https" else None).port
    command = lab.command("example.com", env={"HTTPS_PROXY": f"{scheme}://me:p%40ss@127.0.0.1:{port}"})
    with command.tunnel("example.com:443") as client:
        client.sendall(b"ping!")
        assert read_until(client, b"!") == b"banner\nping!"
    login = b"Proxy-Authorization: Basic bWU6cEBzcw=="
    assert heads == [b"CONNECT example.com:443 HTTP/1.1\r\nHost: example.com:443\r\n" + login + b"\r\n\r\n"]
    assert lab.looked_up == []
    assert not any("p%40ss" in value for value in command.link.env.values())


def test_plain_http_reaches_it_as_a_whole_url_without_our_secret(lab, servers):
    heads = []
    command = lab.command(
        "example.com", env={"http_proxy": f"127.0.0.1:{servers.start(http_proxy(heads)).port}"}
    )
    with command.request("GET http://example.com/a?b") as client:
        assert read_all(client).endswith(b"banner\n")
    assert heads == [b"GET http://example.com/a?b HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\n\r\n"]


def test_a_socks_proxy(lab, servers):
    heard = []

    def serve(connection):
        handshake = Handshake(connection, 30)
        for parse, answer in [
            (socks.parse_greeting, socks.choice(socks.PASSWORD)),
            (socks.parse_login, socks.LOGIN_ACCEPTED),
            (socks.parse_request, socks.reply() + b"banner"),
        ]:
            heard.append(handshake.read(parse))
            handshake.write(answer)

    command = lab.command(
        "example.com", env={"ALL_PROXY": f"socks5h://me:pw@127.0.0.1:{servers.start(serve).port}"}
    )
    with command.tunnel("example.com:22") as client:
        assert read_all(client) == b"banner"
    assert heard == [b"\x02", b"pw", ("example.com", 22)]


def test_the_policy_comes_first(lab, servers):
    server = servers.start(http_proxy([]))
    command = lab.command(mode="off", env={"https_proxy": f"http://127.0.0.1:{server.port}"})
    assert " 403 " in command.status_line("example.com:443")
    assert server.connections == 0


def test_its_failure_is_named_and_nothing_goes_direct(lab, servers):
    refusing = servers.start(http_proxy([], b"407 No")).port
    for url, words in [
        (f"http://me:hunter2@127.0.0.1:{refusing}", "(https_proxy) gave HTTP status 407"),
        (f"http://127.0.0.1:{servers.closed_port()}", "(https_proxy): Connection refused"),
        ("gopher://me:hunter2@127.0.0.1", "https_proxy outside the sandbox must be"),
        ("http://127.0.0.1:port", "https_proxy outside the sandbox must be"),
    ]:
        line = lab.command("example.com", env={"https_proxy": url}).status_line("example.com:443")
        assert " 502 " in line and words in line and "hunter2" not in line
    assert lab.looked_up == []


@pytest.mark.parametrize(
    ("no_proxy", "host", "exempt"),
    [
        ("", "example.com", False),
        ("", "localhost", True),
        ("*", "example.com", True),
        ("<local>, example.com", "a.example.com", True),
        (".example.com", "example.com", True),
        ("*.example.com", "a.example.com", True),
        ("example.com", "notexample.com", False),
        ("example.com:8443", "example.com", False),
        ("10.0.0.0/8", "10.1.1.1", True),
        ("10.0.0.0/8,fd00::/8", "192.168.1.1", False),
    ],
)
def test_no_proxy(no_proxy, host, exempt):
    env = {"HTTPS_PROXY": "http://proxy.example.com:3128", "NO_PROXY": no_proxy}
    assert (upstream_for(env, host, 443, plain_http=False) is None) == exempt
