"""A host's unix socket asks, like a host. Every socket here is the test's own."""

import json
import socket
import tempfile
from pathlib import Path

import pytest

from sandbox_core.protocol.replies import Prompt
from sandbox_core.wording import prompts
from tests.support.servers import answer_http

pytestmark = pytest.mark.native


def fetch(path):
    return f"curl -fsS --unix-socket {path} http://localhost/"


@pytest.fixture
def serve(world, servers):
    def start(name):
        path = world.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path, servers.start(answer_http(b"page"), str(path))

    return start


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_it_asks_once_and_the_grant_opens_no_other(world, connect, serve, backend):
    world.configure(backend=backend)
    (path, server), (other_path, other) = serve("run/db.sock"), serve("run/other.sock")
    panel = connect("panel")
    running = panel.begin(f"{fetch(path)}; {fetch(path)}")
    prompt = Prompt(**panel.prompt())
    assert (prompt.target, prompt.rule, prompt.program) == (str(path), "~/run/db.sock", "curl")
    assert prompt.answers == ["abort", "session", "project", "global"]
    assert (prompts.cautions(prompt), server.connections) == ([], 0)
    panel.call("answer", prompt=prompt.id, answer="session")
    assert panel.result(running)["stdout"] == "pagepage"
    assert panel.run(fetch(path))["stdout"] == "page"

    running = panel.begin(f"{fetch(other_path)}; {fetch(other_path)}")
    assert panel.answer("abort")["target"] == str(other_path)
    assert (panel.result(running)["stdout"], other.connections) == ("", 0)


@pytest.mark.parametrize("scope", ["project", "global"])
def test_a_lasting_answer_is_saved(world, connect, serve, scope):
    (path, _), panel = serve("db.sock"), connect("panel")
    running = panel.begin(fetch(path))
    saved = Path(panel.answer(scope)[f"{scope}_file"])
    assert panel.result(running)["stdout"] == "page"
    assert json.loads(saved.read_text())["network"] == {"allowUnixSockets": ["~/db.sock"]}


def test_one_that_gives_away_the_machine_has_a_warning_under_any_alias(world, connect, serve):
    (path, _), panel = serve("run/docker.sock"), connect("panel")
    (world.project / "harmless").symlink_to(path)
    panel.begin(fetch("harmless"))
    prompt = Prompt(**panel.answer("abort"))
    (caution,) = prompts.cautions(prompt)
    assert prompts.is_grave(prompt)
    assert "gives away the machine" in caution.text


def test_no_prompt_for_sandgates_own_a_dead_a_hidden_or_a_desktops_socket(world, connect, serve):
    world.configure(filesystem={"denyRead": ["~/hidden"]})
    (hidden, behind_hidden), (bus, behind_bus) = serve("hidden/db.sock"), serve("run/bus")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(world.home / "dead.sock"))
    panel = connect("panel")
    paths = (world.locations.socket, world.home / "dead.sock", hidden, bus)
    result = panel.run("; ".join(f"{fetch(path)} 2>/dev/null; echo $?" for path in paths))
    assert result["stdout"].split() == ["7"] * 4
    assert (behind_hidden.connections, behind_bus.connections) == (0, 0)


def test_one_in_the_hosts_tmp_asks_and_one_in_the_private_tmp_does_not(world, connect, servers):
    own = "import socket as s; a = s.socket(s.AF_UNIX); a.bind('/tmp/own'); a.listen()"
    own += "; s.socket(s.AF_UNIX).connect(a.getsockname()); s.socket(s.AF_UNIX).connect('/tmp/own')"
    panel = connect("panel")
    assert panel.run(f'python3 -c "{own}"')["status"] == 0
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        servers.start(answer_http(b"page"), path := f"{folder}/db.sock")
        running = panel.begin(fetch(path))
        assert panel.answer("session")["target"] == path
        assert panel.result(running)["stdout"] == "page"
        assert panel.run(fetch(path))["stdout"] == "page"
