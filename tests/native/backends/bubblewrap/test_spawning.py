"""A command starts alike from the compiled helper and from a fork."""

import os
import shutil
import signal

import pytest

from sandbox_core.backends.bubblewrap.helper import spawn

pytestmark = pytest.mark.native


@pytest.fixture(params=["", "native"], ids=["compiled", "forked"])
def rig(make_rig, request):
    return make_rig(request.param)


def test_the_helper_was_compiled():
    assert spawn._LIBRARY is not None


def test_a_signal_ends_a_command_whose_program_is_held(rig, world):
    program = shutil.copy("/bin/echo", world.outside / "echo")
    running = rig.start([program, "ran"])
    assert running.held().target == str(program)
    running.process.signal(signal.SIGINT)
    result = running.finish()
    assert (result.status, result.stdout) == (-signal.SIGINT, "")
    assert rig.run("echo next").stdout == "next\n"


def test_a_refused_program_does_not_run(rig, world):
    result = rig.run([shutil.copy("/bin/echo", world.outside / "echo"), "ran"])
    assert (result.status, result.stdout) == (126, "")
    assert result.stderr.count("Permission denied") == 1


def test_nothing_else_holds_a_stream_that_the_command_has_closed(rig):
    reading, writing = os.pipe()
    running = rig.start("exec >&-; read go", stdout=writing)
    os.close(writing)
    with open(reading, "rb") as output:
        assert output.read() == b""
    assert not running.process.exited.done()
    running.finish()


def test_one_command_leaves_nothing_to_the_next(rig, world):
    world.write("sub/file")
    first = rig.run("true", cwd=str(world.project / "sub"), env={"LEFT": "over"}, umask=0o077, open_files=50)
    second = rig.run("echo ${LEFT-none} $(umask) $(pwd -P); test $(ulimit -n) != 50", umask=0o022)
    assert (first.status, second.status, second.stdout) == (0, 0, f"none 0022 {world.project}\n")


def test_a_command_starts_in_the_folder_that_has_the_name_now(rig, world):
    world.write("old")
    assert rig.run("ls").stdout == "old\n"
    world.project.rename(world.project.with_name("moved"))
    world.write("new")
    assert rig.run("ls").stdout == "new\n"


def test_a_secret_folder_that_appears_between_commands_is_hidden_from_the_next(rig, world):
    policy = rig.policy(deny_read=[str(world.project / "keys")])
    assert rig.run("true", policy).status == 0
    world.write("keys/id", "SECRET")
    result = rig.run("cat keys/id", policy)
    assert (result.status, result.stdout) == (1, "")
