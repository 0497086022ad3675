"""`sandgate run` with pipes and files."""

import os
import signal
import subprocess

import pytest

from tests.support.world import SANDGATE

pytestmark = pytest.mark.native


@pytest.mark.cold_start
def test_arguments_bytes_and_status_pass_unchanged(world):
    words = ["", "a b", "--timeout", "--", "$(x)", "caf\udce9\n"]
    echoed = world.sandgate("run", "printf", "%s|", *words, text=False)
    assert echoed.stdout == b"".join(os.fsencode(word) + b"|" for word in words)

    data = bytes(range(256)) * 4096
    copied = world.shell("cat; echo oops >&2; exit 7", input=data, text=False)
    assert (copied.stdout == data, copied.stderr, copied.returncode) == (True, b"oops\n", 7)

    assert world.shell("kill -TERM $$").returncode == -signal.SIGTERM
    assert world.sandgate("run", "--", "no-such-program").returncode == 127
    assert world.shell("sleep 300", "--timeout", "0.2").returncode == 124


def test_a_refusal_gets_a_footer_and_an_ordinary_failure_does_not(world):
    notes = world.write(world.outside / "notes", "private")
    refused = world.sandgate("run", "--", "cat", notes)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "sandgate allow read" in refused.stderr
    assert "sandgate" not in world.sandgate("run", "--", "cat", "missing").stderr


def test_signals_reach_the_command(world):
    for name in ("INT", "TERM", "HUP", "USR1"):
        script = f"trap 'echo trapped; exit 5' {name}; echo ready; while :; do sleep 0.05; done"
        child = world.start("run", "--", "sh", "-c", script)
        assert child.stdout.readline() == "ready\n"
        child.send_signal(getattr(signal, f"SIG{name}"))
        assert (child.stdout.read(), child.wait()) == ("trapped\n", 5)


def test_an_interrupt_withdraws_a_command_that_waits_for_approval(world, connect):
    prompts = connect("prompts")
    child = world.start("run", "--ask-for-approval=untrusted", "--", "touch", "x")
    prompts.prompt()
    child.send_signal(signal.SIGINT)
    assert child.wait(30) == -signal.SIGINT
    prompts.event("prompt_closed")
    assert not (world.project / "x").exists()


def test_closed_pipes_and_descriptors_are_no_trouble(world):
    def outer(script):
        options = {"cwd": world.project, "env": world.env, "capture_output": True, "text": True}
        done = subprocess.run(["sh", "-c", script, SANDGATE], stdin=subprocess.DEVNULL, timeout=60, **options)
        return done.stdout + done.stderr

    assert outer('"$0" run -- yes | head -n 1') == "y\n"
    assert outer('"$0" run -- cat <&- >&- 2>&-; echo $?') == "0\n"
    assert outer("\"$0\" run -- sh -c 'sleep 300 & echo done' | cat") == "done\n"


def test_the_command_runs_in_the_project(world):
    below = world.write("sub/file").parent
    for start, expected in ((below, below), (world.outside, world.project)):
        assert world.sandgate("--project", world.project, "run", "pwd", cwd=start).stdout == f"{expected}\n"


@pytest.mark.cold_start
def test_what_cannot_start_gives_125_and_runs_nothing(world):
    for flags in (
        ["--sandbox", "x"],
        ["--timeout", "nan"],
        ["--timeout"],
        ["--what"],
        ["--project", "/no/such"],
    ):
        failed = world.shell("touch ran", *flags)
        assert (failed.returncode, failed.stderr[:10]) == (125, "sandgate: "), flags
    assert world.sandgate("run").returncode == 125
    world.sandgate("stop")
    world.write(world.locations.global_config, "{ broken")
    broken = world.shell("touch ran")
    assert broken.returncode == 125
    assert "sandbox.json:1:" in broken.stderr
    assert not (world.project / "ran").exists()


def test_the_hot_path_imports_nothing_heavy(world, window):
    assert world.sandgate("run", "true").returncode == 0
    profile = {"PYTHONPROFILEIMPORTTIME": "1"}
    on_terminal = window("sandgate", "run", "true", env=profile)
    assert on_terminal.wait() == 0
    for report in (world.sandgate("run", "--sandbox", "w", "true", env=profile).stderr, on_terminal.read()):
        # What the interpreter loads before the entry point is not ours.
        ours = report[report.index("sandgate_app") :]
        imported = {line.rpartition("|")[2].strip() for line in ours.splitlines()}
        assert "sandbox_core.protocol.client" in imported
        assert not imported & {
            "pydantic",
            "asyncio",
            "textual",
            "argparse",
            "typing",
            "dataclasses",
            "socket",
        }
