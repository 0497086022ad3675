"""Each claim in `Abilities`. Where a backend makes none, it must fail closed or say what it lacks."""

import os
import signal
import subprocess

import pytest

from sandbox_core.errors import BackendError
from sandbox_core.policy.model import NetworkRules
from sandbox_core.policy.types import Action, Entry
from tests.support.any_backend import PATIENCE, Sleeper
from tests.support.servers import answer_http
from tests.support.world import TOOLS, eventually

pytestmark = pytest.mark.native


def carried_on_after_a_grant(bench, holds, script, before, after):
    """Runs `script`, which needs what `after` adds to `before`. Returns the requests and its output."""
    gatekeeper = bench.gatekeeper(waits=True, **before)
    running = bench.start(f"echo once; {script}", gatekeeper=gatekeeper)
    if not holds:
        assert running.result().status != 0 and running.output() == "once\n"
        assert not gatekeeper.waiting
        return None, bench.run(f"echo once; {script}", gatekeeper=bench.gatekeeper(**after)).stdout
    (request, _), *_ = eventually(lambda: list(gatekeeper.waiting), PATIENCE, "the prompt")
    assert not running.process.exited.done()
    gatekeeper.grant(bench.policy(**after))
    bench.backend.policy_changed()
    result = running.result()
    assert result.status == 0, result.stderr
    return request, result.stdout


def test_holds_reads(bench, world):
    wanted = world.write("other/data", "DATA")
    world.write("work/file")
    before = {"allow_read": ["./work"], "allow_write": ["./work"]}
    after = {**before, "allow_read": ["./work", "./other"]}
    request, output = carried_on_after_a_grant(
        bench, bench.backend.abilities.holds_reads, "cat other/data", before, after
    )
    assert output == "once\nDATA"
    assert request is None or (request.action, request.target) == (Action.READ, str(wanted))


@pytest.mark.parametrize("before", [{"allow_write": []}, {}], ids=["unlisted", "protected"])
def test_holds_writes(bench, world, before):
    wanted = world.write(".envrc", "old")
    after = {"allow_write": [".", "./.envrc"]}
    script = "echo new > .envrc && cat .envrc"
    request, output = carried_on_after_a_grant(
        bench, bench.backend.abilities.holds_writes, script, before, after
    )
    assert (output, wanted.read_text()) == ("once\nnew\n", "new\n")
    assert request is None or (request.action, request.target) == (Action.WRITE, str(wanted))


def test_holds_connections(bench, servers):
    server = servers.start(answer_http(b"SERVED"))
    after = {"network": NetworkRules(allowed=(Entry(f"localhost:{server.port}", "test"),))}
    script = f'curl -fsS --noproxy "" http://localhost:{server.port}/'
    request, output = carried_on_after_a_grant(
        bench, bench.backend.abilities.holds_connections, script, {}, after
    )
    assert (output, server.connections) == ("once\nSERVED", 1)
    assert request is None or request.action is Action.CONNECT


def test_a_held_command_can_be_refused_and_killed(bench, world):
    world.write(".envrc", "old")
    for ending in ("abort", "kill"):
        running = bench.start("echo new > .envrc", gatekeeper=bench.gatekeeper(waits=True))
        if bench.backend.abilities.holds_writes:
            (_, answer), *_ = eventually(lambda r=running: list(r.gatekeeper.waiting), PATIENCE, "the prompt")
            assert bench.run("cat .envrc").stdout == "old"
            running.gatekeeper.abort() if ending == "abort" else running.process.kill()
            eventually(answer.done, PATIENCE, "the prompt to close")
        assert running.result().status != 0
        running.process.ended.result(PATIENCE)
    assert (world.project / ".envrc").read_text() == "old"


def test_guards_new_names(bench, world):
    names = [".env", "sub/new.key", "sub/line\nbreak.key", ".mcp.json", ".pi", "sub/.envrc"]
    world.write("sub/file")
    gatekeeper = bench.gatekeeper(deny_write=[".env", "*.key"])
    if not bench.backend.abilities.guards_new_names:
        said = " ".join(bench.backend.weaknesses(gatekeeper.policy))
        assert ".env" in said and "protected" in said
        return
    script = """for name; do
        echo x > "$name"; mkdir "$name"; ln -s sub "$name"; ln sub/file "$name"
        echo x > draft; mv draft "$name"
    done; mkdir prepared; echo x > prepared/tasks.json; mv prepared .vscode; echo finished"""
    assert bench.run(script, *names, gatekeeper=gatekeeper).stdout == "finished\n"
    assert [name for name in (*names, ".vscode/tasks.json") if os.path.lexists(world.project / name)] == []


def test_hides_inside_allowed(bench, world):
    for name in (".env", "sub/.env", "vault/deep/key"):
        world.write(name, "DUMMY-SECRET")
    world.write("plain", "plain")
    gatekeeper = bench.gatekeeper(deny_read=[".env", "./vault"])
    script = """cat plain .env sub/.env vault/deep/key; grep -r DUMMY .
        cp .env copy; ln .env hard; ln -s .env soft; mv .env moved; mv vault opened; mv sub "$TMPDIR/sub"
        cat copy hard soft moved opened/deep/key "$TMPDIR/sub/.env" """
    try:
        result = bench.run(script, gatekeeper=gatekeeper)
    except BackendError as error:
        assert not bench.backend.abilities.hides_inside_allowed
        assert ".env" in error.message or "vault" in error.message
        return
    assert result.stdout == "plain"
    assert (world.project / ".env").read_text() == (world.project / "sub/.env").read_text() == "DUMMY-SECRET"
    assert not result.gatekeeper.asked


def test_private_processes(bench):
    bystander, detached = Sleeper(), Sleeper()
    with subprocess.Popen(str(bystander).split(), env={"PATH": os.defpath, "MARK": "DUMMY-SECRET"}) as host:
        try:
            # No backend lets a command signal the host's processes, or read their environment.
            result = bench.run('kill -TERM "$1"; cat "/proc/$1/environ"; ps eww -p "$1"', host.pid)
            assert host.poll() is None and "DUMMY-SECRET" not in result.stdout
            if not bench.backend.abilities.private_processes:
                return
            assert bystander.seconds not in bench.run("cat /proc/[0-9]*/cmdline").stdout
        finally:
            host.kill()
    running = bench.start(f"(setsid env -i /bin/{detached} > /dev/null 2>&1 &); sleep 100")
    eventually(detached.count, PATIENCE)
    running.process.kill()
    assert running.result().status == -signal.SIGKILL
    eventually(lambda: not detached.count(), PATIENCE)


def test_private_network(bench, servers):
    """A command can take a port that the host uses, and the next command reaches it there."""
    host = servers.start(answer_http(b"HOST"))
    serve = """require("http").createServer((_, response) => response.end("INSIDE"))
        .listen(+process.argv[1], "127.0.0.1", () => console.log("up"))"""
    gatekeeper = bench.gatekeeper(allow_read=[".", TOOLS.parent])
    server = bench.start(["node", "-e", serve, host.port], gatekeeper=gatekeeper)
    eventually(lambda: server.output() or server.process.exited.done(), PATIENCE)
    reached = bench.run(f'curl -fs --noproxy "*" http://127.0.0.1:{host.port}/').stdout
    assert reached == ("INSIDE" if bench.backend.abilities.private_network else ""), server.output(2)
    assert host.connections == 0
