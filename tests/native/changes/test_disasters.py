"""What people really do by mistake, taken back byte for byte through the command line."""

import json
import os
import subprocess

import pytest

from tests.support.trees import snapshot
from tests.support.world import SANDGATE


@pytest.fixture
def repository(world):
    for name in ("src/app.py", "src/lib/util.py", "README.md"):
        world.write(name, f"# {name}\nfoo = 1\n")
    world.write(".gitignore", "build/\n*.local\n")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *words], cwd=world.project, env=world.env, check=True)
    world.write("src/app.py", "uncommitted\n")
    world.write("notes.local", "ignored\n").chmod(0o600)
    world.write("build/tool", "#!/bin/sh\n").chmod(0o755)
    world.write("untracked.txt", "new\n")
    (world.project / "src/empty").mkdir()
    (world.project / "src/link").symlink_to("../README.md")
    return world


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf .git src",
        "git clean -fdx",
        "git reset --hard",
        "sed -i s/foo/bar/ src/lib/*.py README.md",
        "mv src $TMPDIR/gone",
        "mv .git old-git",
        "chmod -R 644 src",
    ],
)
def test_it_is_undone_byte_for_byte(repository, command):
    world, before = repository, snapshot(repository.project)
    if command.startswith("mv .git"):
        assert world.sandgate("allow", "write", ".git", "--scope", "global").returncode == 0
    done = world.shell(command)
    assert done.returncode == 0 or command.startswith("chmod"), done.stderr

    undone = world.sandgate("undo", "--yes")
    assert undone.returncode == 0, undone.stderr
    assert snapshot(world.project) == before


def test_changes_are_listed_newest_first_and_outlive_the_session(repository):
    world = repository
    world.shell("echo more >> README.md; mv src/lib lib; rm untracked.txt; echo hello > new.txt; exit 3")
    world.shell("cat README.md")
    world.shell("echo later > new.txt")
    world.sandgate("stop")

    latest, first = map(json.loads, world.sandgate("changes", "--json").stdout.splitlines())
    assert (latest["id"], latest["status"], first["id"], first["status"]) == (2, 0, 1, 3)
    assert [first["counts"][verb] for verb in ("created", "changed", "deleted", "moved")] == [1, 1, 1, 1]
    assert "exit 3  1 created  1 changed  1 deleted  1 moved" in world.sandgate("changes").stdout
    shown = world.sandgate("changes", "1", "--diff").stdout.splitlines()
    assert {"  moved    src/lib/ → lib/", "  deleted  untracked.txt", "+more", "-new", "+hello"} <= set(shown)
    assert not world.session_pids()


def test_undo_asks_first_and_a_second_undo_redoes(repository):
    world, before = repository, snapshot(repository.project)
    world.shell("rm -r src")
    after = snapshot(world.project)

    unconfirmed = world.sandgate("undo")
    assert (unconfirmed.returncode, snapshot(world.project)) == (1, after)
    assert "restore src/app.py" in unconfirmed.stdout and "--yes" in unconfirmed.stdout
    assert "`sandgate undo 2` redoes it" in world.sandgate("undo", "--yes").stdout
    assert snapshot(world.project) == before
    assert "undone by 2" in world.sandgate("changes").stdout
    world.sandgate("stop")
    assert world.sandgate("undo", "--yes").returncode == 0
    assert snapshot(world.project) == after


def test_a_long_plan_names_whole_folders_and_puts_gits_last(repository):
    world, count = repository, len(snapshot(repository.project / ".git"))
    world.shell("rm -rf .git src")
    assert world.sandgate("changes", "1").stdout.splitlines()[1] == "  deleted  src/"
    assert world.sandgate("undo", "--yes").stdout.splitlines()[1:] == [
        "  restore src/ and 5 paths in it",
        f"  restore .git/ and {count - 1} paths in it",
        f"✓ Undid change 1 (sh -c 'rm -rf .git src'): {count + 6} paths. `sandgate undo 2` redoes it.",
    ]


def test_it_works_from_a_project_that_was_removed(repository):
    world, before = repository, snapshot(repository.project)
    script = """"$0" run -- sh -c 'rm -rf "$PWD"' && ! test -e "$PWD" && "$0" undo --yes"""
    subprocess.run(["bash", "-c", script, SANDGATE], cwd=world.project, env=world.env, check=True)
    assert snapshot(world.project) == before


def test_a_subfolder_is_told_where_the_history_is(repository):
    world = repository
    world.shell("rm README.md")
    for args in (["changes"], ["undo", "--yes"]):
        done = world.sandgate(*args, cwd=world.project / "src")
        assert f"add --project {world.project}\n" in done.stdout + done.stderr
    assert not (world.project / "README.md").exists()


def test_one_path_comes_back_with_its_folders(repository):
    world = repository
    world.shell("rm -r src")
    assert world.sandgate("undo", "src/lib/util.py", "--yes").returncode == 0
    assert (os.listdir(world.project / "src"), os.listdir(world.project / "src/lib")) == (
        ["lib"],
        ["util.py"],
    )
    assert world.sandgate("undo", "1", "--yes").returncode == 0
    assert (world.project / "src/app.py").read_text() == "uncommitted\n"


def test_later_work_stops_it_and_force_keeps_that(repository):
    world = repository
    world.shell("echo agent > README.md; rm untracked.txt")
    readme = world.write("README.md", "mine\n")
    mine = snapshot(world.project)

    refused = world.sandgate("undo", "--yes")
    assert (refused.returncode, snapshot(world.project)) == (1, mine)
    assert "README.md has changed since" in refused.stderr
    assert world.sandgate("undo", "--yes", "--force").returncode == 0
    assert readme.read_text().startswith("# README.md")
    assert world.sandgate("undo", "--yes").returncode == 0
    assert snapshot(world.project) == mine


@pytest.mark.parametrize(
    ("args", "status", "said"),
    [
        (["undo", "7"], 2, "There is no change 7"),
        (["undo", "--since", "x"], 2, "'x' is not a change's id"),
        (["undo", "1", "other.txt"], 2, "did not touch"),
        (["changes", "latest"], 2, "'latest' is not a change's id"),
    ],
)
def test_bad_usage_is_explained(world, args, status, said):
    world.shell("touch file")
    done = world.sandgate(*args)
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr
