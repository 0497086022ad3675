"""An undo never destroys what someone else did, and a command cannot turn it against the user."""

import os
import shutil
import time

import pytest

from sandbox_core.changes.worker import SETTLE_SECONDS
from sandbox_core.errors import RefusedError
from sandbox_core.protocol.requests import Run
from tests.support.trees import snapshot
from tests.support.world import eventually

WAIT = "until [ -e go ]; do sleep 0.02; done"


def start(user, script, ready):
    user.client.post(Run(shell=f"{script}; {WAIT}", env=user.world.env))
    eventually((user.world.project / ready).exists)


def finish(user):
    user.world.write("go")
    eventually(lambda: all(change.state == "done" for change in user.changes()))


def test_an_edit_that_keeps_size_and_time_is_noticed(user):
    user.run("echo one > file")
    file = user.world.project / "file"
    found = file.stat()
    # Before Linux 6.13, a file's times move only with the clock's tick.
    eventually(lambda: file.write_text("two\n") and file.stat().st_ctime_ns != found.st_ctime_ns)
    os.utime(file, ns=(found.st_atime_ns, found.st_mtime_ns))
    assert user.refused() == ["file"]


def test_a_later_command_stands_in_the_way_until_it_is_undone(user):
    file = user.world.write("file", "0\n")
    first, second = (user.run(f"echo {number} >> file").change for number in (1, 2))
    assert user.refused(first) == ["file"]
    user.undo(second)
    user.undo(first)
    assert file.read_text() == "0\n"


def test_a_later_command_that_left_the_file_as_it_was_does_not(any_user):
    first = any_user.run("echo 1 > linked; echo 1 > moved; echo 1 > replaced").change
    second = any_user.run("touch new; ln linked x; rm x; mv moved y; mv y moved; mv new replaced").change
    any_user.undo(second)
    any_user.undo(first)
    assert os.listdir(any_user.world.project) == []


def test_an_edit_between_two_commands_stops_undoing_both(user):
    first = user.run("echo 1 > file").change
    user.world.write("file", "mine\n")
    user.run("echo 2 >> file")
    assert user.refused(first, since=True) == ["file"]


def test_a_new_folder_is_not_removed_with_someone_elses_file(user):
    user.run("mkdir -p out/deep; touch out/deep/made")
    mine = user.world.write("out/deep/mine", "mine")
    assert user.refused() == ["out/deep/mine"]
    forced = user.undo(force=True).done
    assert os.listdir(user.world.project) == []
    user.undo(forced.id)
    assert mine.read_text() == "mine"


def test_edits_from_outside_meanwhile_are_not_the_commands(user):
    world = user.world
    for name in ("removed", "untouched"):
        world.write(name, "old")
    start(user, "rm removed; for name in replaced edited ready; do echo agent > $name; done", "ready")
    with pytest.raises(RefusedError, match="still running"):
        user.try_undo()
    # Nothing shows that the session has looked at the closed files.
    time.sleep(10 * SETTLE_SECONDS)
    for name in ("untouched", "removed", "edited", "added"):
        world.write(name, "mine")
    os.replace(world.write("saved", "mine"), world.project / "replaced")
    finish(user)

    assert set(user.paths()) == {"removed", "replaced", "edited", "ready"}
    assert user.refused() == ["edited", "removed", "replaced"]


def test_a_file_that_stays_open_is_the_commands_to_the_end(user):
    user.run(f"exec 3> log; echo 1 >&3; sleep {5 * SETTLE_SECONDS}; echo 2 >&3")
    user.undo()
    assert os.listdir(user.world.project) == []


def test_what_a_command_wrote_meanwhile_is_not_lost(user):
    start(user, "exec 3>> shared; echo 1 >&3", "shared")
    user.run("echo 2 >> shared")
    finish(user)
    assert user.refused(1) == ["shared"]


def test_a_background_job_gets_a_change_of_its_own(user):
    file = user.world.write("file", "old")
    first = user.run(f"exec 3> log; ({WAIT}; echo late >&3; rm file; exec sleep 60) >/dev/null 2>&1 &").change
    user.world.write("go")
    eventually(lambda: not file.exists())

    assert [change.background for change in user.changes()] == [True, False]
    user.undo()
    assert file.read_text() == "old"
    assert user.refused(first) == ["log"]


@pytest.mark.parametrize("swapped", ["src", "src/file"])
def test_no_symlink_is_followed(user, swapped):
    world = user.world
    world.write("src/file", "old")
    victim = world.write(world.outside / "file", "victim")
    user.run("echo new > src/file; touch src/made")
    outside = snapshot(world.outside)
    path = world.project / swapped
    (shutil.rmtree if path.is_dir() else os.unlink)(path)
    path.symlink_to(world.outside if swapped == "src" else victim)

    assert swapped in user.refused()
    user.undo(force=True)
    assert snapshot(world.outside) == outside
    assert not path.is_symlink() and (world.project / "src/file").read_text() == "old"


def test_no_rule_opens_the_store(any_user):
    user, world = any_user, any_user.world
    world.write("secret", "kept content")
    user.run("rm secret")
    store = world.locations.changes
    world.configure(filesystem={"allowRead": [".", "~", store]}, approvalPolicy="never")
    user.run(f"! cat {store}/1/kept/0/1 && ! rm {store}/1/kept/0/1 && ! touch {store}/x")
    assert os.stat(store).st_mode & 0o777 == 0o700
    user.undo(1)
    assert (world.project / "secret").read_text() == "kept content"


def test_hard_links_share_their_fate_but_never_with_the_store(any_user):
    user, project = any_user, any_user.world.project
    os.link(user.world.write("one", "old"), project / "two")
    before = snapshot(project)
    user.run("touch first; echo new >> one")
    user.undo()
    assert snapshot(project) == before

    user.run("touch first; rm one two")
    user.undo()
    assert snapshot(project) == before and (project / "one").samefile(project / "two")

    removal = user.run("touch first; rm one").change
    user.run("echo new >> two")
    user.undo(removal)
    assert (project / "one").read_text() == "old"


@pytest.mark.parametrize("command", ["rm kept.txt", "echo new > other; mv other kept.txt"])
def test_a_descriptor_that_stays_open_is_no_way_into_the_store(any_user, command):
    kept = any_user.world.write("kept.txt", "precious\n")
    any_user.run(
        f"exec 3< kept.txt; {command}; echo spoilt > /proc/self/fd/3; "
        "ln -L /proc/self/fd/3 again && echo spoilt > again; truncate -s 0 /dev/fd/3; true"
    )
    any_user.undo()
    assert kept.read_text() == "precious\n"
