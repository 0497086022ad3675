"""The store and undo with no sandbox: kills, full disks, age and the stored format."""

import errno
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from sandbox_core.changes import recorder as recorder_module
from sandbox_core.changes.history import History, Selection
from sandbox_core.changes.recorder import Destination, Recorder
from sandbox_core.changes.scope import EVERYTHING
from sandbox_core.changes.sealing import Sealer
from sandbox_core.changes.summary import Change, Counts
from sandbox_core.changes.tree import Name, Tree
from sandbox_core.errors import FileError, SaveError
from sandbox_core.policy.settings import ChangeSettings
from tests.support.trees import snapshot

FIXTURE = Path(__file__).parents[2] / "fixtures" / "changes-v1"
SETTINGS = ChangeSettings()


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path / "project")


@pytest.fixture
def history(tmp_path):
    return History(str(tmp_path / "changes" / "key"))


def make_project(root):
    (root / "src").mkdir(parents=True)
    for name in ("src/a", "src/b", "edited", "moved"):
        (root / name).write_text(f"{name}\n")
    (root / "src/link").symlink_to("a")
    return root


def record(history, root):
    """One of each kind of change, made as the guard makes them."""
    draft = history.store.begin(Change(0, time.time(), "work"), SETTINGS)
    recorder = Recorder(EVERYTHING, lambda: Destination(draft.journal, draft.kept))

    def name(path):
        return Name(str(root / path), None, str(root / path))

    with Tree() as tree:
        for path in ("src/a", "src/b", "src/link", "src"):
            recorder.remove(tree.name(str(root / path)), folder=path == "src")
    recorder.before_write(name("edited"))
    (root / "edited").write_text("new\n")
    with recorder.creating(name("out")):
        (root / "out").mkdir()
    with recorder.moving(name("moved"), name("out/moved")):
        (root / "moved").rename(root / "out/moved")
    return draft, recorder.cut()


def run(history, root):
    draft, gaps = record(history, root)
    return Sealer(history.store, draft).seal(gaps)


def undo(history, change=None, force=False):
    return history.undo(Selection(change), SETTINGS, "test", force)[1]


def killed_at(step, work):
    """Whether a child got as far as its step-th call that changes a file, and died just before it."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9
    left = iter(range(step))

    def dying(real):
        return lambda *args, **options: os._exit(9) if next(left, None) is None else real(*args, **options)

    try:
        for name in (
            "rename",
            "replace",
            "unlink",
            "rmdir",
            "mkdir",
            "link",
            "symlink",
            "pwrite",
            "utime",
            "chmod",
        ):
            setattr(os, name, dying(getattr(os, name)))
        work()
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_undo_that_is_killed_at_any_step_can_be_finished_and_redone(tmp_path):
    for step in range(1000):
        root, folder = make_project(tmp_path / str(step)), str(tmp_path / "changes" / str(step))
        before = snapshot(root, folder_times=False)
        run(History(folder), root)
        after = snapshot(root, folder_times=False)
        if not killed_at(step, lambda folder=folder: undo(History(folder))):
            break
        history = History(folder)
        undo(history, 1)
        assert snapshot(root, folder_times=False) == before, step
        assert undo(history), step
        assert snapshot(root, folder_times=False) == after, step
    assert step > 30


def test_an_undo_that_meets_a_full_disk_says_so_and_is_finished_by_the_next(history, project, monkeypatch):
    before = snapshot(project)
    run(history, project)
    with monkeypatch.context() as patch:
        patch.setattr(os, "symlink", no_space)
        with pytest.raises(FileError, match=r"src/link: No space.*again to finish"):
            undo(history)
    assert [change.state for change in history.changes()] == ["done", "interrupted"]
    assert undo(history).id == 2
    assert snapshot(project) == before


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_does_not_stop_a_command(history, project, monkeypatch):
    monkeypatch.setattr(os, "pwrite", no_space)
    change = run(history, project)
    assert (change.recorded, change.gaps) == ("partial", ["disk"])
    assert sorted(os.listdir(project)) == ["edited", "out"]


def test_a_journal_stops_at_its_limit(history, project, monkeypatch):
    monkeypatch.setattr(recorder_module.journal, "MAX_BYTES", 2 * (len(str(project)) + 80))
    change = run(history, project)
    assert (change.gaps, change.counts.deleted) == (["paths"], 1)


def test_a_torn_journal_opens(history, project):
    before = snapshot(project)
    draft, _ = record(history, project)
    os.pwrite(draft.journal, b"\x04\x01\x00\x00\xff", os.fstat(draft.journal).st_size)
    assert history.changes()[0].state == "running"
    draft.close()
    assert undo(history)
    assert snapshot(project) == before


def test_old_changes_expire_and_their_ids_are_not_used_again(history, tmp_path):
    change = run(history, make_project(tmp_path / "one"))
    change.ended -= 8 * 86_400
    history.store.save(change)
    history.store.prune()
    history.store.empty_trash()
    assert history.changes() == []
    assert run(history, make_project(tmp_path / "two")).id == 2


def test_damage_to_one_change_leaves_the_others(history, tmp_path):
    for name in "abc":
        run(history, make_project(tmp_path / name))
    Path(history.store.path(1, "change.json")).write_text("")
    Path(history.store.path(2, "paths.json")).write_text("[[")
    history = History(history.store.folder)
    assert [change.id for change in history.changes()] == [2, 3]
    with pytest.raises(SaveError, match="change 2 is damaged"):
        undo(history, 2)
    assert undo(history, 3)


def test_a_later_format_is_left_alone(history, project):
    run(history, project)
    Path(history.store.folder, "store.json").write_text('{"version": 2}')
    with pytest.raises(SaveError, match="has format 2"):
        history.changes()


def test_format_1_opens_and_restores(history, tmp_path):
    """Its first change is sealed. The second was killed, and has only its journal."""
    shutil.copytree(FIXTURE, history.store.folder)
    sealed, killed = history.changes()
    assert sealed.counts == Counts(created=1, changed=1, deleted=4, moved=1, destroyed=3)
    assert (killed.state, killed.counts.deleted) == ("interrupted", 4)

    paths, root = Path(history.store.path(1, "paths.json")), tmp_path / "restored"
    paths.write_text(paths.read_text().replace('"/tmp/example/one', json.dumps(str(root))[:-1]))
    root.mkdir()
    assert undo(history, 1, force=True)
    assert [(root / name).read_text() for name in ("src/link", "edited")] == ["src/a\n", "edited\n"]


def test_a_file_that_was_made_in_the_instant_of_a_kill_is_the_commands(history, project):
    draft, _ = record(history, project)
    (project / "out/unnoted").write_text("")
    made = (project / "out/unnoted").stat().st_ctime_ns
    os.utime(draft.journal, ns=(made, made))
    draft.close()
    assert undo(history)
    assert not (project / "out").exists()
