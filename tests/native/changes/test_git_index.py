"""Git rewrites its index whenever it looks at the tree. Only a change to what is staged is work."""

import pytest

from tests.support.git import IDENTITY, on_host

# With a time in the past, git need not wait a second before it trusts and notes what it sees.
REFRESH = "touch -d '1 hour ago' other.txt; git status --short"


def start(world, options="", setting="index.version 2"):
    world.write(world.home / ".gitconfig", IDENTITY)
    world.write("app.py", "committed\n")
    world.write("other.txt", "other\n")
    on_host(world, f"git init -q {options}; git config {setting}; git add -A; git commit -qm Start")
    return world.write("app.py", "uncommitted\n")


def refreshed_outside(world):
    index = world.project / ".git/index"
    before = index.read_bytes()
    on_host(world, REFRESH)
    assert index.read_bytes() != before


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        ("", "index.version 2"),
        ("", "index.version 4"),
        ("", "core.untrackedCache true"),
        ("--object-format=sha256", "index.version 2"),
    ],
)
def test_a_refresh_does_not_stand_in_the_way_of_an_undo_or_a_redo(user, options, setting):
    edited = start(user.world, options, setting)
    user.run("git reset -q --hard")
    refreshed_outside(user.world)
    user.undo()
    assert edited.read_text() == "uncommitted\n"
    refreshed_outside(user.world)
    user.undo()
    assert edited.read_text() == "committed\n"


def test_a_command_that_only_refreshes_is_not_the_latest_change(user):
    edited = start(user.world)
    user.run("git reset -q --hard")
    on_host(user.world, "touch -d '1 hour ago' other.txt")
    before = (index := user.world.project / ".git/index").read_bytes()
    user.run("git diff")
    assert index.read_bytes() != before
    assert [change.command for change in user.changes()] == ["git reset -q --hard"]
    user.undo()
    assert edited.read_text() == "uncommitted\n"


def test_a_refresh_between_two_commands_lets_both_be_undone(user):
    edited = start(user.world)
    first = user.run("git reset -q --hard").change
    refreshed_outside(user.world)
    user.run("git rm -q app.py")
    user.undo(first, since=True)
    assert edited.read_text() == "uncommitted\n"


@pytest.mark.parametrize(
    "staging",
    [
        "git rm -q --cached other.txt",
        "git update-index --chmod=+x other.txt",
        "git update-index --assume-unchanged other.txt",
        "git update-index --skip-worktree other.txt",
        "git update-index --cacheinfo 100644,$(git rev-parse :app.py),other.txt",
    ],
)
def test_staging_is_later_work_and_a_change_of_its_own(user, staging):
    start(user.world)
    first = user.run("git reset -q --hard").change
    user.run(staging)
    assert user.paths() == {".git/index": "changed"}
    assert user.refused(first) == [".git/index"]
