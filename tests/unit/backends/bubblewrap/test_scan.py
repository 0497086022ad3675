import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox_core.backends.bubblewrap.scan import Scan
from sandbox_core.linux import inotify

paths = st.lists(st.sampled_from(["a", "b", "c.key"]), min_size=1, max_size=3).map("/".join)
steps = st.tuples(st.sampled_from(["file", "folder", "remove", "move", "look"]), paths, paths)


def is_key(path, folder):
    return path.endswith(".key")


def scanning(root, out_of_time=lambda: False):
    return contextlib.closing(Scan(str(root), is_key, out_of_time))


def keys_in(folder):
    found = set()
    for entry in os.scandir(folder):
        if is_key(entry.path, entry.is_dir()):
            found.add(entry.path)
        elif entry.is_dir():
            found |= keys_in(entry.path)
    return found


def apply(step, one, other):
    with contextlib.suppress(OSError):
        if step == "remove":
            shutil.rmtree(one) if one.is_dir() else one.unlink()
        elif step == "move":
            one.rename(other)
        else:
            one.parent.mkdir(parents=True, exist_ok=True)
            one.touch() if step == "file" else one.mkdir()


@pytest.mark.parametrize("watches", [0, 2, 1000])
@settings(max_examples=settings.default.max_examples // 6)
@given(st.lists(steps, min_size=8, max_size=30))
def test_a_scan_follows_any_changes_with_or_without_watches(watches, changes):
    with (
        tempfile.TemporaryDirectory() as root,
        mock.patch.object(inotify, "watch_budget", lambda: watches),
        scanning(root) as scan,
    ):
        for step, one, other in [*changes, ("look", "", "")]:
            if step != "look":
                apply(step, Path(root, one), Path(root, other))
                continue
            matches, version = set(scan.matches), scan.version
            scan.refresh()
            assert scan.matches == keys_in(root)
            assert scan.matches == matches or scan.version != version


def test_lost_events_start_the_scan_again(tmp_path, monkeypatch):
    with scanning(tmp_path) as scan:
        (tmp_path / "a.key").touch()
        monkeypatch.setattr(scan.events, "events", lambda: [(-1, inotify.LOST_TRACK, "")])
        scan.refresh()
        assert scan.matches == {str(tmp_path / "a.key")}


def test_a_root_that_is_replaced_is_searched_again(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    with scanning(root) as scan:
        root.rmdir()
        root.mkdir()
        (root / "a.key").touch()
        scan.refresh()
        assert scan.matches == {str(root / "a.key")}


def test_a_scan_gives_up_when_time_runs_out(tmp_path):
    (tmp_path / "a.key").touch()
    with scanning(tmp_path, out_of_time=lambda: True) as scan:
        assert (scan.too_large, scan.matches) == (True, set())
