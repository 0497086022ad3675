"""A masked variable: the server gets the value, and the command only ever a placeholder."""

import hashlib
import json
import os
import re
from pathlib import Path

import pytest

from tests.support.forge import BASIC, DUMP, TOKEN, USER, assert_absent
from tests.support.logins import API, mask
from tests.support.world import TOOLS, eventually

pytestmark = pytest.mark.native

CURL = 'curl -sS -H "Authorization: Bearer $GH_TOKEN"'
REAL = f"Bearer {TOKEN}"


def python(world, program):
    world.write("client.py", program)
    return world.shell("python3 client.py")


@pytest.mark.cold_start
@pytest.mark.parametrize(
    ("backend", "without"), [("bubblewrap", ""), ("bubblewrap", "fuse,listener"), ("landlock", "")]
)
def test_the_server_gets_the_value_and_nothing_in_reach_has_it(world, forge, backend, without):
    world.env |= {"SANDGATE_WITHOUT": without, "COPY": f"--login={TOKEN}"}
    mask(world, "api.example.com", forge.place, backend=backend, passEnv=["*"])
    script = f"""
        echo "$GH_TOKEN $COPY"; {CURL} -i {API}/echo {forge.url}/echo
        curl -sS -u "{USER}:$GH_TOKEN" {API}/echo; {DUMP}"""
    result = world.shell(script, errors="replace")
    placeholder, copy = result.stdout.split()[:2]
    assert re.fullmatch(r"ghp_[A-Za-z0-9]{36}", placeholder)
    assert copy == f"--login={placeholder}"
    assert forge.logins == [REAL, REAL, BASIC], result.stderr
    assert f"X-Echo: Bearer {placeholder}" in result.stdout
    assert f"<Bearer {placeholder}>" in result.stdout
    log = Path(world.locations.audit_log).read_text()
    assert_absent(result.stdout, result.stderr, log, world.status())
    uses = [entry for entry in map(json.loads, log.splitlines()) if entry["action"] == "credential"]
    assert [(use["target"], use["decision"]) for use in uses] == [("env:GH_TOKEN", "allow")] * 3
    assert uses[0]["reason"] == "Sent to api.example.com."


def test_only_headers_for_those_hosts_get_it(world, forge):
    mask(world)
    script = f"""
        echo $GH_TOKEN
        {CURL} -d "$GH_TOKEN" "{API}/echo?"
        {CURL} --location-trusted "{API}/redirect?https://other.example.com/echo"
        {CURL} -H "Host: other.example.com" {API}/echo"""
    result = world.shell(script)
    placeholder = result.stdout.split()[0]
    assert forge.logins == [REAL, REAL, f"Bearer {placeholder}"]
    assert forge.bodies[0] == placeholder.encode()
    assert "must name that host" in result.stdout


def test_other_hosts_keep_their_own_certificate(world, forge):
    mask(world)
    own = f"curl -sS --cacert {forge.certificate}"
    assert world.shell(f"{own} https://other.example.com/echo").stdout == "<>"
    pinned = world.shell(f"{own} {API}/echo")
    assert pinned.returncode == 60
    assert "A client that pins certificates" in pinned.stderr


def test_naming_a_host_does_not_allow_connecting_to_it(world, forge):
    mask(world, network={})
    assert "Refused connecting to api.example.com:443" in world.shell(f"{CURL} {API}/echo").stderr
    assert forge.seen == []


def test_an_open_network_still_masks(world, forge):
    mask(world, network={"mode": "open"})
    assert_absent(world.shell(f"{CURL} {API}/echo").stdout)
    assert forge.logins == [REAL]


def test_a_server_that_cannot_be_verified_gets_nothing(world, forge):
    mask(world)
    for name in forge.env.keys() - {"https_proxy"}:
        del world.env[name]
    result = world.shell(f"{CURL} --insecure --fail {API}/echo")
    assert "The certificate of api.example.com could not be verified" in result.stderr
    assert forge.seen == []


def test_an_echo_is_masked_across_chunks_and_inside_compression(world, forge):
    mask(world)
    urls = f"{API}/echo?bytewise {API}/echo?gzip {API}/echo?br"
    placeholder, said = world.shell(f"echo $GH_TOKEN; {CURL} --compressed {urls}").stdout.split("\n", 1)
    assert said.startswith(f"<Bearer {placeholder}>" * 2 + "Sandgate: The reply was withheld")
    assert forge.seen[0][2]["Accept-Encoding"] == "deflate, gzip"


def test_a_connection_is_kept_however_quickly_the_server_replies(world, forge):
    mask(world, forge.place)
    said = world.shell(f"{CURL} -w '%{{stderr}}%{{num_connects}}' '{forge.url}/upload?[1-100]'").stderr
    assert said == "1" + "0" * 99


def test_a_reply_that_comes_before_the_upload_ends_arrives(world, forge):
    mask(world)
    assert world.shell(f"head -c 9M /dev/zero | {CURL} -T - {API}/full").stdout == "too large"


def test_a_reply_streams(world, forge):
    mask(world)
    command = world.start("run", "--", "sh", "-c", f"{CURL} -N {API}/stream")
    assert command.stdout.readline() == "data: first\n"
    forge.go_on.set()
    assert command.stdout.read() == "\ndata: second\n\n"


def test_large_uploads_arrive_whole_and_a_cut_reply_is_an_error(world, forge):
    mask(world)
    (world.project / "large").write_bytes(data := os.urandom(1 << 20) * 24)
    result = world.shell(f"{CURL} -T large {API}/upload; {CURL} -T - {API}/upload <large")
    assert result.stdout == hashlib.sha256(data).hexdigest() * 2
    assert world.shell(f"{CURL} {API}/cut").returncode != 0


def test_python_and_node_trust_the_session(world, forge):
    mask(world, "api.example.com", forge.place, filesystem={"allowRead": [".", str(TOOLS.parent)]})
    program = f"""
import os, urllib.request
login = {{"Authorization": "Bearer " + os.environ["GH_TOKEN"]}}
print(urllib.request.urlopen(urllib.request.Request("{API}/echo", headers=login)).read())
"""
    fetch = f"fetch('{forge.url}/echo', {{headers: {{authorization: 'Bearer ' + process.env.GH_TOKEN}}}})"
    results = [
        python(world, program),
        world.shell(f'node -e "{fetch}.then(r => r.text()).then(console.log)"'),
    ]
    assert forge.logins == [REAL, REAL], results
    assert_absent(results)


CONNECT = """
import os, socket, ssl
context = ssl.create_default_context()
context.set_alpn_protocols([{protocol!r}])
server = context.wrap_socket(socket.create_connection(("localhost", {port})), server_hostname="localhost")
"""


def test_a_client_that_needs_http2_is_told(world, forge):
    mask(world, forge.place)
    result = python(world, CONNECT.format(protocol="h2", port=forge.port))
    assert f"needs HTTP/2 for {forge.place}" in result.stderr


def test_a_websocket_gets_the_value_and_its_frames_are_masked(world, forge):
    mask(world, forge.place)
    program = f"""
head = "GET /socket HTTP/1.1|Host: localhost|Connection: Upgrade|Upgrade: websocket|"
head += "Authorization: Bearer %s||"
server.sendall((head % os.environ["GH_TOKEN"]).replace("|", "\\r\\n").encode())
assert b" 101 " in server.recv(999)
server.sendall(b"hi")
print(server.makefile("rb").read({len(REAL) + 2})[9:].decode() == os.environ["GH_TOKEN"])
"""
    assert python(world, CONNECT.format(protocol="http/1.1", port=forge.port) + program).stdout == "True\n"
    assert forge.logins == [REAL]


def test_plain_http_gets_it_only_on_the_hosts_loopback(world, plain_forge):
    mask(world, "localhost", "api.example.com")
    world.env["http_proxy"] = plain_forge.env["https_proxy"]
    url, by_address = plain_forge.url, f"http://127.0.0.1:{plain_forge.port}"
    result = world.shell(
        f"{CURL} {url}/echo; {CURL} --noproxy '' {url}/echo; {CURL} {by_address}/echo; "
        f"{CURL} --proxytunnel http://api.example.com/echo; false"
    )
    assert [login == REAL for login in plain_forge.logins] == [True, True, False, False]
    assert "Plain HTTP gets a credential only on loopback" in result.stderr
    assert_absent(result)


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_a_commands_own_server_never_gets_it(world, servers, backend):
    mask(world, "localhost", backend=backend)
    port = servers.reserved_port()
    program = f"""
import os, socket, subprocess
with socket.create_server(("127.0.0.1", {port})) as server:
    for option in ("", "--noproxy ''"):
        subprocess.Popen('''{CURL} http://localhost:{port} ''' + option + " ", shell=True)
        with server.accept()[0] as client:
            print(os.environ["GH_TOKEN"].encode() in client.recv(9999))
"""
    assert python(world, program).stdout == "True\nTrue\n"


def test_a_shared_loopback_gets_nothing_over_plain_http(world, plain_forge):
    mask(world, "localhost", backend="landlock")
    assert "could itself be listening" in world.shell(f"{CURL} {plain_forge.url}/echo; false").stderr
    assert_absent(plain_forge.logins)


def test_a_revoked_mask_asks_before_its_next_use(world, forge, connect):
    mask(world)
    panel = connect("panel")
    assert panel.run(f"{CURL} {API}/echo", env=world.env)["status"] == 0
    (listed,) = eventually(lambda: panel.call("live")["credentials"])
    assert (listed["name"], listed["places"], listed["uses"]) == ("GH_TOKEN", ["api.example.com"], 1)
    panel.call("revoke_credential", credential=listed["id"])
    for answer, status in (("abort", 22), ("session", 0)):
        run = panel.begin(f"{CURL} --fail {API}/echo", env=world.env)
        assert panel.answer(answer)["target"] == "env:GH_TOKEN"
        assert panel.result(run)["status"] == status
    assert forge.logins == [REAL, REAL]
