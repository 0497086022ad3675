"""Prompts, revocation and local development, through the command line on each Linux backend."""

import contextlib
import json
import socket
import sys
import urllib.request

import pytest

from tests.support.servers import answer_http, echo, endless_download
from tests.support.world import eventually

pytestmark = pytest.mark.native

# NO_PROXY does not name it, so curl goes through the proxy.
FAR = "127.0.0.2"


@pytest.fixture(params=["bubblewrap", "landlock"])
def configure(request, world):
    def write(**network):
        readable = [".", sys.prefix, sys.base_prefix]
        world.configure(backend=request.param, filesystem={"allowRead": readable}, network=network)

    write()
    return write


class Prompts:
    def __init__(self, world):
        self._child = world.start("prompts")
        assert json.loads(self._child.stdout.readline())["event"] == "ready"

    def answer(self, answer):
        while (request := json.loads(self._child.stdout.readline()))["event"] != "request":
            pass
        print(json.dumps({"id": request["id"], "answer": answer}), file=self._child.stdin, flush=True)
        return request


def talk_to(port):
    """A client that knows nothing of proxies."""
    return ["bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{port} && echo hi >&3 && head -n1 <&3"]


def test_a_new_host_is_held_and_the_same_process_goes_on(world, configure, servers):
    server, prompts = servers.start(answer_http(b"page"), (FAR, 0)), Prompts(world)
    target = f"{FAR}:{server.port}"
    world.write("request", f'url = "http://{target}/?token=hunter2"\nheader = "Cookie: hunter2"\n')
    curl = world.start("run", "--", "curl", "-fsSK", "request")
    request = prompts.answer("session")
    assert (request["action"], request["target"], request["rule"]) == ("connect", target, target)
    assert curl.communicate(timeout=60) == ("page", "")
    assert server.connections == 1
    log = eventually(lambda: target in (text := world.sandgate("log", "--json").stdout) and text)
    assert "hunter2" not in log


def test_a_refusal_tells_the_program_and_the_agent(world, configure, servers):
    server = servers.start(answer_http(b"page"), (FAR, 0))
    configure(mode="open", deniedDomains=[FAR])
    result = world.shell(f"curl -sS --fail-with-body http://{FAR}:{server.port}/")
    sentence = f"{FAR}:{server.port} is denied by {FAR} in deniedDomains."
    assert result.stdout == f"Sandgate: {sentence}\n"
    assert sentence in result.stderr.partition("[sandgate]")[2]
    assert server.connections == 0


def test_of_two_host_services_only_the_granted_one_answers(world, configure, servers):
    granted, other = servers.start(echo), servers.start(echo)
    configure(allowedDomains=[f"localhost:{granted.port}"])
    assert world.sandgate("run", "--", *talk_to(granted.port)).stdout == "hi\n"
    refused = world.sandgate("run", "--", *talk_to(other.port))
    assert f"[sandgate] Refused connecting to 127.0.0.1:{other.port}" in refused.stderr
    assert other.connections == 0


def test_a_client_that_knows_nothing_of_proxies_is_held_for_a_host_port(world, configure, servers):
    port, prompts = servers.start(echo).port, Prompts(world)
    client = world.start("run", "--", *talk_to(port))
    assert prompts.answer("session")["rule"] == f"127.0.0.1:{port}"
    assert client.communicate(timeout=60) == ("hi\n", "")


def start_dev_server(world, port):
    world.write("index.html", "dev")
    server = world.start("run", "--", sys.executable, "-um", "http.server", "-b", "127.0.0.1", port)
    assert "Serving" in server.stdout.readline()
    return server


def test_a_dev_server_is_reached_by_the_next_command(world, configure, servers):
    configure(mode="off")
    start_dev_server(world, port := servers.reserved_port())
    result = world.shell(f"curl -fsS http://localhost:{port}/")
    assert (result.stdout, result.stderr) == ("dev", "")


def test_the_host_reaches_a_dev_server_only_with_local_binding(world, servers):
    def configure(allowed):
        readable = [".", sys.prefix, sys.base_prefix]
        world.configure(filesystem={"allowRead": readable}, network={"allowLocalBinding": allowed})

    def port_is_free():
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return True

    configure(False)
    server = start_dev_server(world, port := servers.reserved_port())
    assert port_is_free()
    configure(True)
    world.shell("true")
    eventually(lambda: not port_is_free())
    assert urllib.request.urlopen(f"http://localhost:{port}/", timeout=30).read() == b"dev"
    server.terminate()
    eventually(port_is_free)


def test_revoking_a_host_cuts_its_download(world, configure, servers):
    target = f"{FAR}:{servers.start(endless_download, (FAR, 0)).port}"
    Prompts(world)
    assert world.sandgate("allow", "connect", target, "--scope", "session").returncode == 0
    curl = world.start(
        "run", "--", "curl", "-sS", "--limit-rate", "5M", "-o", "download", f"http://{target}/"
    )
    eventually((world.project / "download").exists)
    assert world.sandgate("revoke", "connect", target, "--scope", "session").returncode == 0
    assert "reset" in curl.communicate(timeout=60)[1]
    assert curl.returncode == 56


def test_the_panel_is_sent_open_connections_and_bytes(world, servers, connect):
    port = servers.start(endless_download, (FAR, 0)).port
    world.configure(network={"allowedDomains": [FAR]})
    panel = connect("panel")
    world.start("run", "--", "curl", "-s", "--limit-rate", "1M", "-o", "/dev/null", f"http://{FAR}:{port}/")
    live = panel.wait_for(lambda event: any(h["received"] for h in event.get("live", {}).get("hosts", ())))
    assert [(each["host"], each["port"]) for each in live["live"]["connections"]] == [(FAR, port)]


def test_open_shares_the_hosts_network(world, configure, servers):
    configure(mode="open")
    assert world.sandgate("run", "--", *talk_to(servers.start(echo).port)).stdout == "hi\n"
    assert world.shell("echo ${HTTPS_PROXY:-none}").stdout == "none\n"


def test_a_host_socket_is_closed_until_it_is_named(world, configure, servers):
    path = str(world.outside / "service.sock")
    server = servers.start(answer_http(b"page"), path)
    command = f"curl -fsS --noproxy '*' --unix-socket {path} http://localhost/"
    assert "allowUnixSockets" in world.shell(command).stderr
    assert server.connections == 0
    for opening in ({"allowUnixSockets": [path]}, {"allowAllUnixSockets": True}):
        configure(**opening)
        assert world.shell(command).stdout == "page"


def test_a_program_that_asks_dns_by_itself_is_told_about_the_proxy(world):
    # The name server is on the sandbox's own loopback, where nothing listens.
    world.configure(backend="bubblewrap")
    result = world.sandgate("run", "--", "bash", "-c", "exec 3<>/dev/udp/127.0.0.1/53; exit 1")
    assert "[sandgate] bash tried to look up a host's name by itself" in result.stderr
    assert "HTTPS_PROXY" in result.stderr


def test_local_development_without_the_guard(world, servers):
    granted, other = servers.start(echo), servers.start(answer_http(b"page"))
    world.env["SANDGATE_WITHOUT"] = "listener"
    world.configure(
        backend="bubblewrap",
        filesystem={"allowRead": [".", sys.prefix, sys.base_prefix]},
        network={"allowedDomains": [f"localhost:{granted.port}"]},
    )
    assert world.sandgate("run", "--", *talk_to(granted.port)).stdout == "hi\n"
    assert "Connection refused" in world.sandgate("run", "--", *talk_to(other.port)).stderr
    assert other.connections == 0

    prompts, curl = (
        Prompts(world),
        world.start("run", "--", "curl", "-fsS", f"http://localhost:{other.port}/"),
    )
    assert prompts.answer("session")["rule"] == f"localhost:{other.port}"
    assert curl.communicate(timeout=60)[0] == "page"

    start_dev_server(world, port := servers.reserved_port())
    assert world.shell(f"curl -fsS http://localhost:{port}/").stdout == "dev"


def test_a_port_published_ahead_of_time_outlasts_a_restart(world, servers):
    world.configure(filesystem={"allowRead": [".", sys.prefix, sys.base_prefix]})
    port = servers.reserved_port()
    assert f"http://localhost:{port}/" in world.sandgate("publish", port).stdout
    for _ in range(2):
        server = start_dev_server(world, port)
        assert urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=30).read() == b"dev"
        server.terminate()
        server.wait(30)
    assert "Address already in use" in world.sandgate("publish", servers.start(echo).port).stderr
    assert "from 1 to 65535" in world.sandgate("publish", "70000").stderr
