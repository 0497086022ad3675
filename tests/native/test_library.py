import pytest

import sandbox_core
from sandbox_core import (
    Answer,
    BackendError,
    Outcome,
    Sandbox,
    SandgateError,
    decide,
    load_policy,
    request_for,
)

pytestmark = pytest.mark.native


def test_every_public_name_loads():
    assert all(getattr(sandbox_core, name) for name in sandbox_core.__all__)


def test_deciding_starts_no_session(world):
    policy = load_policy(world.project, flags=["--sandbox", "r"])
    assert decide(policy, request_for(policy, "write", "a")).outcome is Outcome.DENY
    assert decide(policy, request_for(policy, "connect", "https://example.com/x")).outcome is Outcome.ASK
    assert world.session_pids() == []


def test_the_approver_decides_and_may_change_the_rule(world):
    files = [world.write(world.outside / name, name) for name in "abc"]
    answers = {"a": (Answer.SESSION, str(files[0])), "b": "abort", "c": Answer.SESSION}
    with Sandbox(world.project, approver=lambda prompt: answers.pop(prompt.target[-1])) as sandbox:
        result = sandbox.run(["cat", *files])
    assert (result.status, result.stdout, answers) == (1, b"ac", {})
    assert f"Refused reading {files[1]}" in result.footer


def test_an_approver_that_fails_grants_nothing(world):
    note = world.write(world.outside / "note", "x")
    with Sandbox(world.project, approver=lambda prompt: ("session", "/elsewhere")) as sandbox:
        with pytest.raises(SandgateError, match="cannot be accepted"):
            sandbox.run(f"cp {note} copy")
        assert sandbox.run("echo next").stdout == b"next\n"
    assert not (world.project / "copy").exists()


def test_bytes_status_folder_and_timeout_pass_through(world):
    world.write("sub/file")
    with Sandbox(world.project) as sandbox:
        result = sandbox.run(r"printf '\377'; ls >&2; exit 7", cwd="sub")
        assert (result.stdout, result.stderr, result.status) == (b"\xff", b"file\n", 7)
        assert sandbox.run("kill -TERM $$").status == -15
        assert sandbox.run("sleep 300", timeout=0.2).timed_out


def test_a_missing_bwrap_is_an_error_and_nothing_runs(world):
    world.configure(bubblewrapCommand="/no/such/bwrap")
    with Sandbox(world.project) as sandbox, pytest.raises(BackendError, match="bwrap"):
        sandbox.run("touch ran")
    assert not (world.project / "ran").exists()


def test_ask_waits_for_the_answer_and_names_who_asks(world):
    prompts, answers = [], iter([Answer.ABORT, Answer.SESSION])
    target = world.outside / "new.txt"

    def approve(prompt):
        prompts.append((prompt.client, prompt.command, prompt.detail))
        return next(answers)

    with Sandbox(world.project, approve, name="sixth") as sandbox:
        refused, granted, again = (sandbox.ask("write", target, label="save", detail="+a") for _ in range(3))
        own = sandbox.ask("write", ".pi/sandbox.json")
        with pytest.raises(sandbox_core.UsageError, match="action"):
            sandbox.ask("paint", target)

    assert [it.outcome for it in (refused, granted, again, own)] == ["deny", "allow", "allow", "deny"]
    assert f"Refused writing {target}" in refused.reason
    assert prompts == [("sixth", "save", "+a")] * 2
    assert not target.exists()


def test_ask_with_nobody_to_answer_is_a_refusal(world):
    with Sandbox(world.project) as sandbox:
        assert "Nobody was there to ask" in sandbox.ask("connect", "example.com:443").reason
