import asyncio
import os
import random
import socket
import threading

import pytest

from sandbox_core.network.base import HostTotal, OpenConnection
from sandbox_core.network.proxy import server as proxy_server
from sandbox_core.network.proxy import socks
from sandbox_core.network.transport import acceptor, holding
from sandbox_core.policy.decide import decide
from sandbox_core.policy.network import propose_connect
from tests.support.network import PUBLIC, network_policy
from tests.support.servers import (
    answer_http,
    echo,
    echoes,
    endless_download,
    make_certificate,
    read_all,
    read_head,
    read_until,
)
from tests.support.world import eventually


def test_a_new_host_is_held_and_not_looked_up_until_it_is_granted(lab, servers):
    server, command = servers.start(echo), lab.command()
    with command.request(f"CONNECT Example.COM.:{server.port}", body=b"early\n") as client:
        eventually(lambda: command.gatekeeper.waiting)
        assert command.gatekeeper.asked[0].target == f"example.com:{server.port}"
        assert lab.looked_up == lab.dialled == []
        command.gatekeeper.grant(network_policy(["example.com"]))
        assert read_head(client).startswith(b"HTTP/1.1 200")
        assert read_until(client, b"\n") == b"early\n"
    assert (lab.looked_up, lab.dialled) == (["example.com"], [[PUBLIC]])


def test_a_refusal_names_the_host_and_the_rule(lab):
    command = lab.command("*", denied=["*.example.com"])
    sentence = "a.example.com:80 is denied by *.example.com in deniedDomains."
    assert command.status_line("a.example.com:80") == f"HTTP/1.1 403 Sandgate: {sentence}"
    with command.request("GET http://a.example.com/private?token=1") as client:
        assert read_all(client).endswith(f"\r\n\r\nSandgate: {sentence}\n".encode())
    assert {request.target for request, _ in command.gatekeeper.checked} == {"a.example.com:80"}
    assert lab.looked_up == lab.dialled == []


def test_an_aborted_prompt_refuses(lab):
    command = lab.command()
    with command.request("CONNECT example.com:443") as client:
        eventually(lambda: command.gatekeeper.waiting)
        command.gatekeeper.abort()
        assert read_all(client).startswith(b"HTTP/1.1 403")
    assert lab.looked_up == []


@pytest.mark.parametrize("leaver", ["client", "command"])
def test_a_prompt_is_withdrawn_when_nobody_waits_for_it(lab, monkeypatch, leaver):
    monkeypatch.setattr(holding, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(holding, "_LOOK_AT_CLIENT_SECONDS", 0.01)
    command = lab.command()
    with command.request("CONNECT example.com:443") as client:
        (_, question), *_ = eventually(lambda: command.gatekeeper.waiting)
        (client if leaver == "client" else command.link).close()
        eventually(question.cancelled)


def test_a_name_that_leads_to_a_private_address_asks_again_for_that_address(lab, servers):
    server, command = servers.start(echo), lab.command("example.com")
    lab.addresses["example.com"] = ["fd00::7", "10.0.0.7"]
    with command.request(f"CONNECT example.com:{server.port}") as client:
        (request, _), *_ = eventually(lambda: command.gatekeeper.waiting)
        rule = propose_connect(command.gatekeeper.policy, request).rule
        assert (rule, lab.dialled) == (f"10.0.0.7:{server.port}", [])
        # The name changes its answer while the user reads.
        lab.addresses["example.com"] = ["10.0.0.8"]
        command.gatekeeper.grant(network_policy(["example.com", rule]))
        assert read_head(client).startswith(b"HTTP/1.1 200")
    assert lab.dialled == [["10.0.0.7"]]


def test_of_mixed_addresses_only_the_allowed_ones_are_dialled(lab, servers):
    lab.addresses["example.com"] = ["192.168.0.1", PUBLIC, "::ffff:127.0.0.1", "93.184.216.35"]
    command = lab.command("example.com", denied=["93.184.216.35"])
    command.tunnel(f"example.com:{servers.start(echo).port}").close()
    assert (lab.dialled, command.gatekeeper.asked) == ([[PUBLIC]], [])


def test_each_connection_is_judged_by_its_own_command(lab, servers):
    target = f"example.com:{servers.start(echo).port}"
    trusted, other = lab.command("example.com"), lab.command(mode="off")
    assert " 403 " in other.status_line(target)
    assert " 200 " in trusted.status_line(target)
    assert len(trusted.gatekeeper.checked) == len(other.gatekeeper.checked) == 1


def test_without_a_live_commands_secret_a_shared_loopback_serves_nobody(lab):
    command, ended = lab.command("*"), lab.command("*")
    ended.link.close()
    assert " 407 " in ended.status_line("example.com:443")
    for authorization in (b"", b"Proxy-Authorization: Basic YTpi\r\n", b"Proxy-Authorization: Basic =a\r\n"):
        with command.send(b"CONNECT example.com:443 HTTP/1.1\r\n" + authorization + b"\r\n") as client:
            assert b"Proxy-Authenticate: Basic" in read_all(client)
    with command.send(socks.greeting(socks.NO_LOGIN)) as client:
        assert read_all(client) == socks.choice(socks.NO_METHOD)
    with command.send(socks.greeting(socks.PASSWORD) + socks.login(b"sandgate", b"wrong")) as client:
        assert read_all(client).endswith(socks.LOGIN_REJECTED)
    assert command.gatekeeper.checked == lab.dialled == []


@pytest.mark.parametrize(("host", "code"), [("example.com", 0), ("other.example.com", 2), ("10.0.0.1", 2)])
def test_socks5(lab, servers, host, code):
    server, command = servers.start(echo), lab.command("example.com", mode="off")
    hello = socks.greeting(socks.PASSWORD) + socks.login(b"sandgate", command.password)
    with command.send(hello + socks.request(host, server.port) + b"data") as client:
        client.shutdown(socket.SHUT_WR)
        assert socks.parse_reply(read_all(client)[4:]) == (code, b"" if code else b"data")


def test_plain_http_carries_one_request_to_the_host_that_was_judged(lab, servers):
    heard = []

    def keeps_alive(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nok")
        heard.append(read_all(connection))

    server, command = servers.start(keeps_alive), lab.command("a.example.com", mode="off")
    second = b"GET http://b.example.com/ HTTP/1.1\r\nHost: b.example.com\r\n\r\n"
    with command.request(
        f"POST http://a.example.com:{server.port}/x?y", b"Content-Length: 4\r\n", b"body" + second
    ) as client:
        assert read_head(client) == b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n"
        client.sendall(second)
        client.shutdown(socket.SHUT_WR)
        assert read_all(client) == b"ok"
    head = (
        f"POST /x?y HTTP/1.1\r\nHost: a.example.com:{server.port}\r\nContent-Length: 4\r\nConnection: close"
    )
    assert heard == [head.encode() + b"\r\n\r\nbody"]


def test_a_large_plain_upload_and_download_arrive_whole(lab, servers):
    def mirror(connection):
        read_head(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + read_all(connection))

    data = random.Random(1).randbytes(8_000_000)
    line = f"PUT http://example.com:{servers.start(mirror).port}/"
    with lab.command("example.com").request(line, b"Content-Length: %d\r\n" % len(data), data) as client:
        client.shutdown(socket.SHUT_WR)
        read_head(client)
        assert read_all(client) == data


def test_a_reply_that_interrupts_an_upload_still_arrives(lab, servers):
    server = servers.start(answer_http(b"too large"))
    line, length = f"PUT http://example.com:{server.port}/", b"Content-Length: 100000000\r\n"
    with lab.command("example.com").request(line, length) as client:
        with pytest.raises(ConnectionError):
            client.sendall(bytes(100_000_000))
        assert read_until(client, b"too large").endswith(b"too large")


def test_an_https_url_sent_in_the_clear_is_fetched_over_verified_tls(lab, servers, tmp_path, monkeypatch):
    certificate, tls = make_certificate(tmp_path, ["DNS:example.com"])
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    port, command = servers.start(answer_http(b"x" * 300_000), tls=tls).port, lab.command("*")
    with command.request(f"GET https://example.com:{port}/") as client:
        assert read_all(client).endswith(b"\r\n\r\n" + b"x" * 300_000)
    with command.request(f"GET https://other.example.com:{port}/") as client:
        assert b"certificate verify failed" in read_all(client)


def test_an_unreachable_host_is_not_blamed_on_the_policy(lab, servers):
    lab.addresses["gone.example.com"] = []
    command = lab.command("*")
    assert " 502 Sandgate: Could not reach gone.example.com: Name or" in command.status_line(
        "gone.example.com:1"
    )
    assert "Connection refused" in command.status_line(f"example.com:{servers.closed_port()}")
    assert all("The sandbox allowed" in remark for remark in command.gatekeeper.remarks)
    assert len(command.gatekeeper.remarks) == 2


def test_polling_a_local_port_where_nothing_listens_fails_without_asking(lab, servers):
    command = lab.command()
    with (
        command.request(f"GET http://localhost:{servers.closed_port()}/") as client,
        pytest.raises(ConnectionResetError),
    ):
        read_all(client)
    assert command.gatekeeper.asked == []


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"\x16\x03\x01\x02\x00", 400),
        (b"nonsense\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nHost: example.com\r\n\r\n", 400),
        (b"CONNECT example.com HTTP/1.1\r\n\r\n", 400),
        (b"CONNECT example.com:99999 HTTP/1.1\r\n\r\n", 400),
        (b"CONNECT a.example.com\0.example.com:1 HTTP/1.1\r\n\r\n", 400),
        (b"GET http://a.example.com\\@example.com/ HTTP/1.0\r\n\r\n", 400),
        (
            b"PUT http://a/ HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
            400,
        ),
        pytest.param(b"GET http://a/ HTTP/1.1\r\nA: " + b"a" * 1_000_000, 431, id="oversized"),
        (b"GET http://example.com/ HT", 408),
        (b"", 408),
    ],
)
def test_a_bad_request_is_refused_and_disturbs_no_other(lab, servers, monkeypatch, data, status):
    command = lab.command("*")
    with command.tunnel(f"example.com:{servers.start(echo).port}") as bystander:
        if status == 408:
            monkeypatch.setattr(proxy_server, "REQUEST_SECONDS", 0.05)
        with command.send(data) as client:
            assert read_all(client).startswith(b"HTTP/1.1 %d " % status)
        assert echoes(bystander)
    assert len(lab.dialled) == 1


def test_a_fault_is_logged_and_resets_only_its_own_connection(lab, servers, caplog):
    broken, sound = lab.command("*"), lab.command("*")
    sound.send(b"CONN").close()
    broken.gatekeeper.ask = None
    with broken.request("CONNECT example.com:443") as client, pytest.raises(ConnectionResetError):
        read_all(client)
    with sound.tunnel(f"example.com:{servers.start(echo).port}") as client:
        assert echoes(client)
    assert [record.exc_info[0] for record in caplog.records] == [TypeError]


def test_if_accepting_breaks_clients_are_refused_and_not_left_waiting(lab, monkeypatch, caplog):
    command = lab.command("*")
    monkeypatch.setattr(acceptor.Acceptor, "_accept", None)
    with pytest.raises(ConnectionError), command.send(b"") as client:
        read_all(client)
    assert "waiting for connections" in caplog.text


def test_stalled_clients_do_not_hold_up_a_new_one(lab, servers, monkeypatch):
    monkeypatch.setattr(proxy_server, "REQUEST_SECONDS", 100)
    command = lab.command("*")
    stalled = [command.send(b"CONN") for _ in range(100)]
    with command.tunnel(f"example.com:{servers.start(echo).port}") as client:
        assert echoes(client)
    for connection in stalled:
        connection.close()


def test_revoking_resets_that_hosts_connections_and_no_others(lab, servers):
    download, talk = servers.start(endless_download), servers.start(echo)
    command = lab.command("a.example.com", "b.example.com")
    with (
        command.request(f"GET http://a.example.com:{download.port}/") as busy,
        command.tunnel(f"a.example.com:{talk.port}") as idle,
        command.tunnel(f"b.example.com:{talk.port}") as other,
    ):
        read_head(busy)
        command.gatekeeper.policy = network_policy(["b.example.com"])
        lab.network.policy_changed()
        for cut in (idle, busy):
            with pytest.raises(ConnectionResetError):
                read_all(cut)
        assert echoes(other)
        assert [connection.host for connection in lab.network.traffic().connections] == ["b.example.com"]


def test_a_connection_approved_with_no_rule_lasts_until_it_is_denied(lab, servers):
    command = lab.command()
    with command.request(f"CONNECT example.com:{servers.start(echo).port}") as client:
        (request, question), *_ = eventually(lambda: command.gatekeeper.waiting)
        question.set_result(decide(network_policy(["*"]), request))
        assert read_head(client).startswith(b"HTTP/1.1 200")
        command.gatekeeper.policy = network_policy(["other.example.com"])
        lab.network.policy_changed()
        assert echoes(client)
        command.gatekeeper.policy = network_policy(denied=["example.com"])
        lab.network.policy_changed()
        with pytest.raises(ConnectionResetError):
            read_all(client)


def test_revoking_a_grant_cuts_even_if_the_very_same_policy_comes_back(lab, servers):
    command = lab.command()
    before = command.gatekeeper.policy
    with command.request(f"CONNECT example.com:{servers.start(echo).port}") as client:
        eventually(lambda: command.gatekeeper.waiting)
        command.gatekeeper.grant(network_policy(["example.com"]))
        assert read_head(client) and echoes(client)
        command.gatekeeper.policy = before
        lab.network.policy_changed()
        with pytest.raises(ConnectionResetError):
            read_all(client)


def test_revoking_an_address_cuts_a_name_that_led_to_it(lab, servers):
    lab.addresses["example.com"] = ["10.0.0.7"]
    command = lab.command("example.com", "10.0.0.7")
    with command.tunnel(f"example.com:{servers.start(echo).port}") as client:
        command.gatekeeper.policy = network_policy(["example.com"])
        lab.network.policy_changed()
        with pytest.raises(ConnectionResetError):
            read_all(client)


def test_traffic_counts_bytes_for_each_connection_and_host(lab, servers):
    port, command = servers.start(echo).port, lab.command("example.com")
    for count in (1, 2):
        with command.tunnel(f"example.com:{port}") as client:
            assert echoes(client)
            eventually(
                lambda: lab.network.traffic().connections == (OpenConnection("example.com", port, 5, 5),)
            )
        eventually(lambda: not lab.network.traffic().connections)
        assert lab.network.traffic().hosts == (HostTotal("example.com", count, 5 * count, 5 * count),)


def test_what_a_command_sent_arrives_after_it_has_ended(lab, servers):
    heard, go_on, command = [], threading.Event(), lab.command("example.com")
    server = servers.start(lambda connection: go_on.wait(30) and heard.append(read_all(connection)))
    with command.tunnel(f"example.com:{server.port}") as client:
        client.sendall(bytes(100_000))
    command.link.close()
    go_on.set()
    assert eventually(lambda: heard) == [bytes(100_000)]


async def test_500_connections_at_once_lose_no_byte_and_leak_nothing(lab, servers):
    server, command = servers.start(echo), lab.command("example.com")
    descriptors = len(os.listdir("/dev/fd"))
    clients = [command.tunnel(f"example.com:{server.port}") for _ in range(500)]

    async def comes_back_whole(seed, client):
        data = random.Random(seed).randbytes(1_500_000 if seed % 20 == 0 else 70_000 + seed)
        reader, writer = await asyncio.open_connection(sock=client)
        writer.write(data)
        writer.write_eof()
        received = await reader.read()
        writer.close()
        await writer.wait_closed()
        return received == data

    assert all(await asyncio.gather(*(comes_back_whole(*pair) for pair in enumerate(clients))))
    eventually(lambda: len(os.listdir("/dev/fd")) <= descriptors)


def test_closing_the_network_cuts_everything_and_leaves_no_thread(lab, servers):
    command = lab.command("example.com")
    with command.tunnel(f"example.com:{servers.start(echo).port}") as client:
        lab.network.close()
        with pytest.raises(ConnectionResetError):
            read_all(client)
    eventually(lambda: not any(thread.name.startswith("network") for thread in threading.enumerate()))
