"""Recording a write that someone else makes, from a look before it and a look after."""

import os
import time
from contextlib import closing

import pytest

from sandbox_core.changes.history import History, Selection
from sandbox_core.changes.recorder import Destination, Recorder
from sandbox_core.changes.scope import EVERYTHING
from sandbox_core.changes.sealing import Sealer
from sandbox_core.changes.snapshot import Snapshot
from sandbox_core.changes.summary import Change
from sandbox_core.policy.settings import ChangeSettings
from tests.support.trees import snapshot

SETTINGS = ChangeSettings()
LARGEST = 1 << 20


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    (root / "a").write_text("old\n")
    (root / "large").write_bytes(b"x" * LARGEST)
    (root / "link").symlink_to("a")
    return root


@pytest.fixture
def history(tmp_path):
    return History(str(tmp_path / "changes" / "key"))


def recorded(history, root, names, work):
    with closing(Snapshot([str(root / name) for name in names], LARGEST, str(root.parent))) as before:
        work(root)
        draft = history.store.begin(Change(0, time.time(), "work"), SETTINGS)
        recorder = Recorder(EVERYTHING, lambda: Destination(draft.journal, draft.kept, largest=LARGEST))
        before.record(recorder)
    return Sealer(history.store, draft).seal(recorder.cut() or ())


def by_renaming(root):
    (root / "draft").write_text("new\n")
    (root / "draft").replace(root / "a")


def into_new_folders(root):
    (root / "b/c").mkdir(parents=True)
    (root / "a").unlink()
    for name in ("b/c/d", "b/e"):
        (root / name).write_text("new\n")


def over_a_link(root):
    (root / "link").unlink()
    (root / "link").write_text("new\n")


@pytest.mark.parametrize(
    ("names", "work"),
    [
        (["a"], lambda root: (root / "a").write_text("longer\n")),
        (["large"], lambda root: (root / "large").write_text("")),
        (["a"], by_renaming),
        (["b/e", "a", "b/c/d"], into_new_folders),
        (["a", "link"], lambda root: (root / "link").unlink()),
        (["link"], over_a_link),
    ],
)
def test_an_undo_restores_the_tree(history, project, names, work):
    before = snapshot(project)

    change = recorded(history, project, names, work)
    assert (change.recorded, snapshot(project) == before) == ("full", False)
    history.undo(Selection(change.id), SETTINGS, "test", False)

    assert snapshot(project) == before


def test_a_write_that_was_not_made_is_no_change(history, project):
    assert recorded(history, project, ["a", "b/c"], lambda root: (root / "b").mkdir()) is None


def test_a_file_too_large_to_keep_makes_the_change_partial(history, project):
    os.truncate(project / "large", LARGEST + 1)

    change = recorded(history, project, ["large"], lambda root: (root / "large").unlink())

    assert (change.recorded, change.gaps, change.counts.lost) == ("partial", ["file_size"], 1)
