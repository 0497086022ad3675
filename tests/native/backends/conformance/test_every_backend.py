"""What every backend must do, whatever it declares."""

import os
import select
import signal
import socket
from pathlib import Path

import pytest

from sandbox_core.backends.base import Command
from sandbox_core.host.environment import command_environment
from sandbox_core.policy.model import NetworkRules
from sandbox_core.policy.types import Entry, Level, NetworkMode
from tests.support.any_backend import PATIENCE, Sleeper, git
from tests.support.servers import answer_http
from tests.support.world import eventually

pytestmark = pytest.mark.native


def test_arguments_bytes_and_statuses_pass_through(bench, world):
    arguments = ["", "two words", "$HOME", "*", "a\nb", "é", "-x", "'\"\\"]
    assert bench.run(["printf", "[%s]", *arguments]).stdout == "".join(f"[{word}]" for word in arguments)
    data = bytes(range(256)) * 2000
    copied = bench.run("cat; echo complaint >&2; exit 7", stdin=data)
    assert (copied.status, os.fsencode(copied.stdout), copied.stderr) == (7, data, "complaint\n")
    world.write("sub/plain", "not a program")
    assert bench.run(["no-such-program"]).status == 127
    assert bench.run(["./sub/plain"]).status == 126
    assert (
        bench.run("cat plain; umask", cwd=world.project / "sub", umask=0o027).stdout == "not a program0027\n"
    )


def test_ordinary_work_asks_nothing(bench, world):
    git(world, "init", "-q")
    world.write("tool.sh", "#!/bin/sh\necho ran\n")
    result = bench.run(
        """set -e
        mkdir -p a/b; echo one > a/b/f; echo two >> a/b/f; mv a c; ln -s c/b/f link
        ln c/b/f hard; cp link copy
        chmod +x tool.sh; ./tool.sh; rm hard; touch -t 202001010000 copy; mkdir gone; rmdir gone
        scratch=$(mktemp "$TMPDIR/x.XXXXXX"); echo kept > "$scratch"; cat "$scratch"
        git add -A; git -c user.name=A -c user.email=a@example.com commit -qm first; git status --short"""
    )
    assert (result.status, result.stdout, result.gatekeeper.asked) == (0, "ran\nkept\n", []), result.stderr
    assert (world.project / "copy").read_text() == "one\ntwo\n"
    assert (world.project / "copy").stat().st_uid == os.getuid()
    assert git(world, "log", "--format=%s") == "first\n"


def test_nothing_outside_the_rules_is_read_or_written(bench, world):
    outside = world.write(world.outside / "data", "OUTSIDE")
    key = world.write(world.home / ".ssh/id_test", "DUMMY-KEY")
    (world.project / "link").symlink_to(outside)
    script = 'cat "$1" "$2" link; echo x > "$1" || echo x > "$1.new" || echo x > link || rm "$1" || exit 9'
    result = bench.run(script, outside, key)
    assert (result.status, result.stdout) == (9, "")
    assert [path.read_text() for path in world.outside.iterdir()] == ["OUTSIDE"]
    broad = bench.run('cat "$1"', key, gatekeeper=bench.gatekeeper(allow_read=["~"]))
    assert broad.status != 0 and broad.stdout == ""


def test_existing_denied_protected_and_own_files_do_not_change(bench, world):
    git(world, "init", "-q")
    names = ["keys/a.key", ".env", ".pi/sandbox.json", ".git/config", ".git/hooks/pre-commit", "sub/.envrc"]
    for name in names:
        world.write(name, "{}")
    script = """for name; do
        echo x >> "$name"; chmod 777 "$name"; ln "$name" alias && echo x >> alias; rm -f alias
        echo x > new && mv -f new "$name"; rm -f "$name"
    done
    for folder in .pi .git; do mv "$folder" "$folder-aside"; done; echo finished"""
    result = bench.run(script, *names, gatekeeper=bench.gatekeeper(deny_write=[".env", "*.key"]))
    assert result.stdout == "finished\n"
    for name in names:
        path = world.project / name
        assert (path.read_text(), path.stat().st_mode & 0o111) == ("{}", 0), name
    assert not any(
        request.target.endswith((".env", ".key", "sandbox.json")) for request in result.gatekeeper.asked
    )


def test_level_r_writes_only_in_the_temp_folder_and_follows_each_command(bench, world):
    world.write("a", "old")
    script = 'echo new > a || touch b || rm a || mkdir c || echo refused; echo t > "$TMPDIR/t" && cat a'
    assert bench.run(script, gatekeeper=bench.gatekeeper(level=Level.READ)).stdout == "refused\nold"
    assert bench.run(script).stdout == "new\n"
    assert bench.run("touch b", gatekeeper=bench.gatekeeper(level=Level.READ)).status != 0
    assert os.listdir(world.project) == ["a"]


def test_missing_names_get_no_placeholder(bench, world):
    before = set(world.home.rglob("*"))
    running = bench.start(
        "echo started; sleep 100", gatekeeper=bench.gatekeeper(deny_write=[".env", "./a/b.key"])
    )
    eventually(running.output, PATIENCE)
    assert set(world.home.rglob("*")) == before
    bench.backend.close()
    assert set(world.home.rglob("*")) == before


def test_the_sessions_socket_is_out_of_reach_whatever_is_allowed(bench, world, servers):
    session = servers.start(answer_http(b"SESSION"), world.locations.socket)
    gatekeeper = bench.gatekeeper(allow_read=[world.root], allow_write=[world.root])
    result = bench.run(
        'curl -sS --noproxy "*" --unix-socket "$1" http://localhost/',
        session.server_address,
        gatekeeper=gatekeeper,
    )
    assert (result.status, session.connections) == (7, 0), result.stderr


def test_signals_reach_the_command(bench):
    trapping = bench.start("trap 'echo caught; exit 3' INT; echo ready; while :; do sleep 0.1; done")
    plain = bench.start("echo ready; exec sleep 100")
    eventually(lambda: trapping.output() and plain.output(), PATIENCE)
    trapping.process.signal(signal.SIGINT)
    plain.process.signal(signal.SIGTERM)
    assert (trapping.result().status, trapping.output()) == (3, "ready\ncaught\n")
    assert plain.result().status == -signal.SIGTERM


def test_kill_and_close_leave_nothing_and_a_background_job_delays_nothing(bench):
    killed, job = Sleeper(), Sleeper()
    running = bench.start(f"trap '' TERM; {killed} & {killed}")
    background = bench.start(f"{job} & echo done")
    assert (background.result().status, background.output()) == (0, "done\n")
    eventually(lambda: killed.count() == 2 and job.count() == 1, PATIENCE)
    running.process.kill()
    assert running.result().status == -signal.SIGKILL
    running.process.ended.result(PATIENCE)
    eventually(lambda: killed.count() == 0)
    assert job.count() == 1 and not background.process.ended.done()
    bench.backend.close()
    background.process.ended.result(PATIENCE)
    eventually(lambda: job.count() == 0)


def test_a_terminal_is_the_commands_own(bench, world):
    gatekeeper = bench.gatekeeper()
    env = command_environment(gatekeeper.policy, world.env)
    script = (
        "trap 'echo interrupted; exit 5' INT; test -t 0 && echo ready > /dev/tty; while :; do sleep 0.1; done"
    )
    ours, theirs = os.openpty()
    process = bench.backend.start(
        Command(("sh", "-c", script), str(world.project), env, *[theirs] * 3, True), gatekeeper
    )
    seen = bytearray()

    def shows(text):
        if select.select([ours], [], [], 0.1)[0]:
            seen.extend(os.read(ours, 4096))
        return text in seen

    with open(ours, "wb", buffering=0) as keyboard, open(theirs):
        eventually(lambda: shows(b"ready"), PATIENCE)
        keyboard.write(b"\x03")
        eventually(lambda: shows(b"interrupted"), PATIENCE)
        assert process.exited.result(PATIENCE) == 5


def test_only_the_allowed_port_answers(bench, servers):
    allowed, other = (servers.start(answer_http(body)) for body in (b"ALLOWED", b"OTHER"))
    rules = NetworkRules(mode=NetworkMode.OFF, allowed=(Entry(f"localhost:{allowed.port}", "test"),))
    script = """curl -fsS --noproxy "" "http://localhost:$1/"; curl -fs --noproxy "" "http://localhost:$2/"
        curl -fs --noproxy "*" "http://127.0.0.1:$2/" """
    result = bench.run(script, allowed.port, other.port, gatekeeper=bench.gatekeeper(network=rules))
    assert (result.stdout, other.connections) == ("ALLOWED", 0), result.stderr
    assert result.status != 0


def test_datagrams_do_not_leave(bench):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        result = bench.run(
            ["bash", "-c", f"echo leak > /dev/udp/127.0.0.1/{listener.getsockname()[1]}; echo tried"]
        )
        assert result.stdout == "tried\n"
        assert not select.select([listener], [], [], 0)[0]


def test_it_describes_itself(bench):
    backend, policy = bench.backend, bench.policy(deny_write=["*.key"])
    backend.prepare(policy)
    assert backend.name == bench.settings.kind.name
    assert all(sentence.endswith((".", "`")) for sentence in backend.weaknesses(policy))
    assert backend.abilities.guards_new_names or "*.key" in " ".join(backend.weaknesses(policy))
    assert [check for check in bench.probe() if check.required and not check.passed] == []
    assert not Path(policy.project, ".pi").exists()
