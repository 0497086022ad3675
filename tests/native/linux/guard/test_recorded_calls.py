"""Recording with the guard in this process, so that the sanitisers see `recording.c` at work."""

import time

import pytest

from sandbox_core.changes.history import History, Selection
from sandbox_core.changes.recorder import Destination, Recorder
from sandbox_core.changes.scope import scope_of
from sandbox_core.changes.sealing import Sealer
from sandbox_core.changes.summary import Change
from sandbox_core.policy.settings import ChangeSettings
from tests.native.linux.guard.test_fast_path import SHUFFLE
from tests.support.trees import snapshot

pytestmark = pytest.mark.native

# The longest records that there are: a move between two long paths, over a symlink to a third.
LONGEST = """
deep = os.getcwd()
while len(deep) < 3700:
    os.mkdir(deep := deep + '/' + 'd' * 200)
os.mkdir(deep + '/a'); os.mkdir(deep + '/b')
open(deep + '/a/file', 'w').close(); os.symlink('t' * 4095, deep + '/b/link')
os.rename(deep + '/a/file', deep + '/b/link')
"""
# Enough to fill several buckets, and to make the ledger's table grow.
MANY = """
for n in range(700):
    os.unlink(f'old/{n}') if n % 2 else open(f'old/{n}', 'w').close()
    open(f'old/new-{n}', 'w').close()
"""


def test_what_the_guard_records_is_undone(box, world):
    for number in range(700):
        world.write(f"old/{number}", f"{number}\n")
    before, history = snapshot(world.project), History(world.locations.changes)
    draft = history.store.begin(Change(0, time.time(), "work"), ChangeSettings())
    recorder = Recorder(scope_of(box.policy()), lambda: Destination(draft.journal, draft.kept))

    assert box.python(MANY + LONGEST + SHUFFLE, recorder=recorder).status == 0
    assert recorder.cut() == set()
    assert Sealer(history.store, draft).seal().counts.destroyed == 700
    assert history.undo(Selection(), ChangeSettings(), "test", force=False)[1]
    assert snapshot(world.project) == before
