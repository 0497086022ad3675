"""A write outside the policy waits for its answer, and for nothing else."""

import signal

import pytest

from sandbox_core.policy.decide import decide
from sandbox_core.policy.types import Action, Request
from tests.support.world import eventually

pytestmark = pytest.mark.native


def test_the_same_process_goes_on_after_a_grant(box, world):
    command = box.start_shell(f"echo once >> log; echo x > {world.outside}/g; echo done")
    request = command.question()
    assert (request.action, request.target) == (Action.WRITE, f"{world.outside}/g")
    assert not (world.outside / "g").exists()
    command.gatekeeper.grant(box.policy(allow_write=(".", world.outside)))
    assert (command.status, command.output) == (0, "done\n")
    assert (world.outside / "g").read_text() == "x\n"
    assert (world.project / "log").read_text() == "once\n"


@pytest.mark.parametrize(
    "call",
    [
        "os.mkdir('new')",
        "os.unlink('file')",
        "os.rmdir('folder')",
        "os.rename('file', 'new')",
        "os.link('file', 'new')",
        "os.symlink('file', 'new')",
        "os.mkfifo('new')",
        "os.truncate('file', 0)",
        "os.open('file', os.O_RDONLY | os.O_TRUNC)",
        "os.open('.', os.O_TMPFILE | os.O_WRONLY)",
        "os.chmod('file', 0o600)",
        "os.chown('file', os.getuid(), -1)",
        "os.utime('file', (1, 2))",
        "os.setxattr('file', 'user.note', b'x')",
        "os.fchmod(os.open('file', os.O_RDONLY), 0o600)",
        "os.chmod('/proc/self/fd/%d' % os.open('file', os.O_PATH), 0o600)",
        "os.open('/dev/fd/%d' % os.open('file', os.O_RDONLY), os.O_WRONLY | os.O_TRUNC)",
        "socket.socket(socket.AF_UNIX).bind('new')",
    ],
)
def test_every_kind_of_change_is_held(box, world, call):
    world.write(world.outside / "file", "content")
    (world.outside / "folder").mkdir()

    def state():
        return {path.name: path.stat().st_ctime_ns for path in world.outside.iterdir()}

    before = state()
    code = f"os.chdir('{world.outside}')\nfor _ in 1, 2: attempt(lambda: {call})"
    command = box.start_python(code, allow_read=(world.outside,))
    command.question()
    command.gatekeeper.abort()
    eventually(lambda: command.words)
    command.question()
    assert state() == before
    command.gatekeeper.grant(box.policy(allow_write=(".", world.outside)))
    assert command.finish().words == ["EACCES", "ok"]


def test_times_cannot_be_set_outside_through_a_descriptor_for_reading(box, world):
    before = world.write(world.outside / "file", "content").stat().st_mtime_ns
    code = f"""
        for path in '{world.outside}/file', '{world.outside}':
            attempt(os.utime, os.open(path, os.O_RDONLY), (1, 2))
    """
    refusal = "EROFS" if "bubblewrap" in box.kind else "EACCES"
    assert box.python(code, allow_read=(world.outside,)).words == [refusal, refusal]
    assert (world.outside / "file").stat().st_mtime_ns == before


def test_of_a_denied_file_in_the_project_at_most_the_times_change_and_only_by_descriptor(box, world):
    file = world.write("kept", "content")
    mode = file.stat().st_mode
    code = """
        attempt(os.utime, 'kept', (1, 2))
        attempt(os.utime, f'/proc/self/fd/{os.open("kept", os.O_RDONLY)}', (1, 2))
        attempt(os.fchmod, os.open('kept', os.O_RDONLY), 0o777)
        attempt(os.utime, os.open('kept', os.O_RDONLY), (3, 4))
    """
    is_unchecked = "bubblewrap" in box.kind
    words = box.python(code, deny_write=("./kept",)).words
    assert words == ["EACCES"] * 3 + ["ok" if is_unchecked else "EACCES"]
    assert (file.read_text(), file.stat().st_mode, file.stat().st_mtime == 4) == (
        "content",
        mode,
        is_unchecked,
    )


def test_other_calls_go_on_while_many_are_held(box, world):
    command = box.start_shell(
        f"for n in $(seq 30); do echo $n > {world.outside}/$n & done; echo free > inside; wait"
    )
    eventually(lambda: len(command.gatekeeper.waiting) == 30 and (world.project / "inside").exists())
    command.gatekeeper.grant(box.policy(allow_write=(".", world.outside)))
    assert command.status == 0
    assert len(list(world.outside.iterdir())) == 30


def test_a_killed_command_withdraws_its_prompt(box, world):
    command = box.start_shell(f"echo x > {world.outside}/g")
    command.question()
    command.process.kill()
    assert command.status == -signal.SIGKILL
    eventually(command.gatekeeper.waiting[0][1].cancelled)


def test_a_killed_job_withdraws_its_prompt_while_the_command_runs(box, world):
    command = box.start_shell(
        f"echo x > {world.outside}/g & until [ -e go ]; do sleep 0.02; done; kill -9 $!; sleep 60"
    )
    command.question()
    world.write("go")
    eventually(command.gatekeeper.waiting[0][1].cancelled)
    assert not command.process.exited.done()


def test_an_interrupt_reaches_a_held_program_that_handles_it(box, world):
    command = box.start_python(f"""
        try:
            open('{world.outside}/g', 'w')
        except KeyboardInterrupt:
            print('handled')
    """)
    command.question()
    command.process.signal(signal.SIGINT)
    assert command.finish().words == ["handled"]
    eventually(command.gatekeeper.waiting[0][1].cancelled)


def test_a_path_swapped_during_the_prompt_is_judged_again(box, world):
    (world.outside / "asked").mkdir()
    (world.outside / "other").mkdir()
    command = box.start_shell(f"echo x > {world.outside}/asked/g")
    command.question()
    (world.outside / "asked").rmdir()
    (world.outside / "asked").symlink_to("other")
    allowed = decide(box.policy(), Request(Action.WRITE, str(world.project)))
    command.gatekeeper.waiting.pop()[1].set_result(allowed)
    assert command.question().target == f"{world.outside}/other/g"
    assert not (world.outside / "other" / "g").exists()


def test_a_call_that_would_fail_anyway_does_not_ask(box, world):
    world.write(world.outside / "full" / "file")
    command = box.python(
        f"""
        os.chdir('{world.outside}')
        attempt(os.mkdir, 'full')
        attempt(os.mkdir, 'missing/new')
        attempt(open, 'missing/new', 'w')
        attempt(open, 'missing', 'r+')
        attempt(open, 'full/file', 'x')
        attempt(open, 'full', 'w')
        attempt(open, 'full/file/new', 'w')
        attempt(os.unlink, 'missing')
        attempt(os.rmdir, 'full')
        attempt(os.rename, 'missing', 'new')
        attempt(os.rename, 'full', 'full/inner')
        attempt(os.chmod, 'missing', 0)
        """,
        allow_read=(world.outside,),
    )
    expected = "EEXIST ENOENT ENOENT ENOENT EEXIST EISDIR ENOTDIR ENOENT ENOTEMPTY ENOENT EINVAL ENOENT"
    assert command.words == expected.split()
    assert command.gatekeeper.asked == []


def test_narrowing_applies_to_a_running_command_and_names_what_stays_open(box, world):
    command = box.start_shell(
        "exec 3> kept; echo ready; until [ -e go ]; do sleep 0.02; done; echo x > late.txt"
    )
    eventually(lambda: command.words)
    command.gatekeeper.policy = box.policy(deny_write=("*.txt", "kept"))
    assert any(
        f"{world.project}/kept" in line for line in command.process.outlived_access(command.gatekeeper.policy)
    )
    world.write("go")
    assert command.status != 0
    assert not (world.project / "late.txt").exists()
