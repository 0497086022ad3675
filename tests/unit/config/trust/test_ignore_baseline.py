"""An ignore file that comes to hide less goes on hiding until the user accepts that."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.config.flags import Options
from sandbox_core.config.load.ignore_files import IgnoreFile
from sandbox_core.config.store import ConfigStore
from sandbox_core.config.trust.ignore_baseline import hides_all_of, ignore_baseline_path
from sandbox_core.errors import UsageError

from .test_trust import FIXTURES


@pytest.fixture(autouse=True)
def _named(configs):
    configs.put("global", {"filesystem": {"ignoreFiles": [".aiignore"]}})


def enforce(configs, text):
    """A session sees this ignore file, or none."""
    path = configs.put(".aiignore", text or "")
    if text is None:
        path.unlink()
    return ConfigStore(configs.world.locations, enforcing=True)


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("a.key\nb\n", "b\n", 'Drop "a.key" from the ignore file ".aiignore"'),
        ("a.key\n", "# a.key\n", 'Drop "a.key"'),
        ("a.key\n", None, 'Drop "a.key"'),
        ("*.key\n", "*.key\n!a.key\n", 'Stop hiding "a.key"'),
        ("!a.key\n*.key\n", "*.key\n!a.key\n", "Reorder"),
    ],
)
def test_a_loosening_waits_also_after_a_restart(configs, before, after, change):
    enforce(configs, before)
    enforce(configs, after)
    session = enforce(configs, after)
    assert configs.outcome("read", "a.key") == "deny"
    (waiting,) = configs.waiting()
    assert waiting.startswith(change)
    session.trust(session.untrusted()[1])
    assert (configs.outcome("read", "a.key"), configs.waiting()) == ("allow", [])


@pytest.mark.parametrize(
    "after", ["*.key\n!b.key\nmore\n", "*.key\n", "\ufeff# keys\r\n\r\n*.key  \r\n!b.key\r\n"]
)
def test_a_tightening_or_another_editor_asks_nothing(configs, after):
    enforce(configs, "*.key\n!b.key\n")
    enforce(configs, after)
    assert configs.waiting() == []


def test_new_lines_apply_while_a_loss_waits_and_are_kept_too(configs):
    enforce(configs, "a\n")
    enforce(configs, "b\n")
    assert [configs.outcome("read", name) for name in "abc"] == ["deny", "deny", "allow"]
    enforce(configs, "c\n")
    assert [configs.outcome("read", name) for name in "abc"] == ["deny"] * 3
    enforce(configs, "a\nb\nc\n")
    assert configs.waiting() == []


def test_only_the_version_that_was_shown_is_accepted(configs):
    enforce(configs, "a\nb\n")
    session = enforce(configs, "b\n")
    shown = session.untrusted()[1]
    configs.put(".aiignore", "")
    with pytest.raises(UsageError, match="changed after it was shown"):
        session.trust(shown)


@pytest.mark.parametrize("damage", ["{", {"files": []}, {"files": {".aiignore": [["x"] * 10_001]}}])
def test_a_damaged_baseline_is_said_until_the_user_starts_afresh(configs, damage):
    enforce(configs, "a\n")
    path = Path(ignore_baseline_path(configs.world.locations))
    path.write_text(damage if isinstance(damage, str) else json.dumps(json.loads(path.read_text()) | damage))
    session = enforce(configs, "a\n")
    assert any("is damaged" in warning for warning in session.policy(Options()).warnings)
    session.trust("")
    assert configs.store().unusable_records == []


def test_format_1_opens(configs):
    stored = json.loads((FIXTURES / "ignore-baseline-v1.json").read_text())
    configs.put(
        ignore_baseline_path(configs.world.locations), stored | {"project": str(configs.world.project)}
    )
    configs.put(".aiignore", "")
    outcomes = [configs.outcome("read", name) for name in ("a.key", "public.key", "data/x")]
    assert outcomes == ["deny", "allow", "deny"]


LINES = st.lists(st.sampled_from(["a", "b", "*", "a/b", "a/", "!a", "!b", "!*", "!a/b"]), max_size=5)


@given(LINES, LINES)
def test_a_version_that_needs_no_acceptance_hides_no_less(old, new):
    if hides_all_of(tuple(new), tuple(old)):
        before, after = (IgnoreFile.of("/p/.aiignore", lines) for lines in (old, new))
        for path in ("/p/a", "/p/b", "/p/c", "/p/a/b", "/p/a/c", "/p/b/a"):
            assert after.match(path, False) or not before.match(path, False)
