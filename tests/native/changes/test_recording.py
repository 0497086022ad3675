"""What is recorded, what that costs, and what happens when it cannot be."""

import glob
import os
import signal
import tempfile
from pathlib import Path

import pytest

from sandbox_core.errors import RefusedError
from sandbox_core.protocol.requests import Run
from tests.support.trees import snapshot
from tests.support.world import alive, eventually

MEBIBYTE = 1 << 20


def kept(world):
    return [Path(path) for path in glob.glob(f"{world.locations.changes}/[0-9]*/kept/*/*")]


def test_a_removal_is_a_rename_and_a_new_file_costs_nothing(any_user):
    user, world = any_user, any_user.world
    inodes = {world.write(name, name).stat().st_ino for name in ("a", "b", "replaced")}
    world.write("moved", "moved")
    result = user.run("rm a b; echo 1 > new; echo 2 >> new; mv new replaced; mv moved there; touch x; rm x")
    assert {path.stat().st_ino for path in kept(world)} == inodes
    assert user.paths() == {"a": "deleted", "b": "deleted", "replaced": "changed", "there": "moved"}
    assert (result.counts.deleted, result.counts.destroyed) == (2, 3)


def test_a_command_that_changes_nothing_in_the_end_is_not_listed(any_user):
    any_user.world.write("file", "text")
    result = any_user.run("cat file; : 3<> file; : >> file; mkdir d; rmdir d; rm -f missing; ! rmdir file")
    assert (result.change, any_user.changes()) == (None, [])


def test_granted_folders_are_recorded_but_not_temp_files_or_caches(any_user):
    user, world = any_user, any_user.world
    (world.home / ".npm").mkdir()
    world.configure(filesystem={"allowWrite": [".", "~/.npm", str(world.outside)]})
    user.run(f"for name in a b; do touch $TMPDIR/$name ~/.npm/$name {world.outside}/$name; done")
    assert set(user.paths()) == {f"{world.outside}/a", f"{world.outside}/b"}


def test_thousands_of_files_come_back(user):
    project = user.world.project
    user.run("mkdir tree; cd tree; seq 1500 | xargs touch")
    before = snapshot(project)
    removal = user.run("rm -r tree").change
    assert [(each.counts.created, each.counts.deleted) for each in user.changes()] == [(0, 1501), (1501, 0)]
    user.undo(removal)
    assert snapshot(project) == before


@pytest.mark.parametrize("guard", ["native", "python"])
def test_a_store_on_another_file_system_gets_copies(world, new_user, guard):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        world.env["XDG_STATE_HOME"] = state
        for name in "abcd":
            world.write(name, name)
        before, user = snapshot(world.project), new_user(guard)
        user.run("rm a b; mv c d")
        user.undo()
        assert snapshot(world.project) == before
        world.sandgate("stop")


def test_a_file_too_large_is_named_and_the_rest_comes_back(any_user):
    user, world = any_user, any_user.world
    world.configure(changes={"maxFileSize": "1m"})
    world.write("large", "x" * (MEBIBYTE + 1))
    small = world.write("small", "small")
    footer = user.run("rm small large").footer
    assert "recorded only in part" in footer and "changes.maxFileSize" in footer
    assert user.changes()[0].recorded == "partial"
    assert user.undo().lost == [str(world.project / "large")]
    assert small.read_text() == "small"


def test_the_oldest_changes_make_room(user):
    world = user.world
    world.configure(changes={"maxSize": "1m"})
    for name in "abc":
        world.write(name, "x" * (MEBIBYTE // 3))
        user.run(f"rm {name}")
    assert [change.id for change in user.changes()] == [3, 2]
    eventually(lambda: sum(len(files) for *_, files in os.walk(world.locations.changes)) <= 8)


def test_a_deletion_that_fills_the_store_outlasts_small_edits(user):
    user.world.configure(changes={"maxSize": "1m"})
    large = user.world.write("large", "x" * (1 << 20))
    deletion = user.run("rm large").change
    user.run("echo one > small")
    user.run("echo two > small")
    user.undo(deletion)
    assert large.stat().st_size == 1 << 20


def test_a_store_that_cannot_be_written_stops_nothing(user):
    world = user.world
    file = world.write("file", "text")
    world.write(world.locations.changes, "a file in the folder's place")
    assert "were not recorded" in user.run("rm file; touch a b").footer
    assert not file.exists()


def test_an_escalated_command_is_listed_as_not_recorded(user):
    user.world.configure(escalatedPrefixes=["touch"])
    assert "it ran outside the sandbox" in user.run("touch file", escalated=True).footer
    assert [change.recorded for change in user.changes()] == ["none"]
    with pytest.raises(RefusedError, match="was not recorded"):
        user.try_undo()


def test_it_can_be_switched_off_but_not_by_a_project_alone(user):
    user.world.write(".pi/sandbox.json", '{"changes": {"enabled": false, "maxSize": "1m"}}')
    assert user.run("touch one").change
    user.world.configure(changes={"enabled": False})
    assert user.run("touch two").change is None


def test_a_kill_during_a_command_leaves_it_undoable(any_user):
    user, world = any_user, any_user.world
    for name in "abc":
        world.write(f"src/{name}", name)
    before = snapshot(world.project)
    user.client.post(
        Run(shell="echo x >> src/a; rm -r src; mkdir ready; touch $TMPDIR/x; sleep 60", env=world.env)
    )
    eventually(Path(world.locations.private_temp, "x").exists)
    os.kill(user.client.session_pid, signal.SIGKILL)
    eventually(lambda: not alive(user.client.session_pid))

    assert "interrupted" in world.sandgate("changes").stdout
    undone = world.sandgate("undo", "--yes")
    assert (undone.returncode, snapshot(world.project)) == (0, before), undone.stderr
