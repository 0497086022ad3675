"""The parts of the panel that need no screen."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.errors import UsageError
from sandgate_app.panel.activity import feed as feed_module
from sandgate_app.panel.activity.feed import Feed
from sandgate_app.panel.kit.paths import completions
from sandgate_app.panel.kit.text import clip, safe, size, wrap
from sandgate_app.panel.settings.coverage import what_matches
from sandgate_app.panel.settings.merge import merge
from sandgate_app.panel.state.short_paths import shorten
from sandgate_app.panel.try_it.questions import questions

TEXTS = st.text(st.sampled_from("ab /[]資é\u0301\x1b\n\u202e😀"), max_size=120) | st.text(max_size=60)
LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "d\n"]), max_size=8).map("".join)


@given(TEXTS, st.integers(2, 50))
def test_wrapping_drops_nothing_and_overflows_nothing(text, width):
    shown = safe(text)
    lines = wrap(shown, width)
    assert shown.plain.isprintable()
    assert "".join(line.plain for line in lines) == shown.plain
    assert all(line.rstrip().cell_length <= width for line in lines)


@given(TEXTS, st.integers(0, 50), st.booleans())
def test_clipping_fits(text, width, keep_end):
    assert clip(safe(text), width, keep_end).cell_length <= width


def test_only_whole_folder_names_are_shortened():
    text = "/home/me/app/x /home/me/apple /home/meg /srv/home/me/x"
    assert shorten(text, "/home/me/app", "/home/me") == "./x ~/apple /home/meg /srv/home/me/x"


def test_sizes():
    assert [size(n) for n in (0, 999, 1000, 999_999, 31_200_000)] == [
        "0 B",
        "999 B",
        "1.0 kB",
        "1.0 MB",
        "31 MB",
    ]


@given(LINES, LINES)
def test_merging_with_an_untouched_side_gives_the_other(base, edited):
    assert merge(base, edited, base) == merge(base, base, edited) == (edited, False)


def test_edits_of_one_line_are_both_kept_between_markers():
    joined, collided = merge("a\nb\nc\n", "a\nmine\nc\n", "a\ntheirs\nc\n")
    assert collided and joined == "a\n<<<<<<< yours\nmine\n=======\ntheirs\n>>>>>>> on disk\nc\n"


def refusal(target, time=1):
    return AuditEntry(time=time, action="read", target=target, decision="deny", by="rule")


def test_repeats_fold_even_when_they_take_turns():
    feed = Feed(map(refusal, "ababab"))
    assert [(line.entry.target, line.count) for line in feed.lines] == [("a", 3), ("b", 3)]


def test_the_feed_is_bounded_and_keeps_its_filter(monkeypatch):
    monkeypatch.setattr(feed_module, "MAX_LINES", 10)
    feed = Feed()
    feed.filter("REFUSED /7")
    feed.extend(refusal(f"/{index}") for index in range(75))
    assert len(feed.lines) == 10
    assert [line.entry.target for line in feed.shown] == ["/70", "/71", "/72", "/73", "/74"]


def test_more_of_the_past_replaces_what_was_read_before():
    feed = Feed([refusal("live")])
    feed.set_past(Feed([refusal("b")]))
    feed.set_past(Feed(map(refusal, "ab")))
    assert [line.entry.target for line in feed.shown] == ["a", "b", "live"]


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("src/a.py", "read write"),
        ("example.com", "connect read write"),
        ("localhost:5432", "connect"),
        ("https://example.com/a", "connect"),
        ("$ cargo test", "command"),
        ("$HOME/x", "read write"),
        ("", ""),
    ],
)
def test_what_a_typed_text_asks(text, actions):
    assert " ".join(action for action, _ in questions(text)) == actions


def test_completion_and_matching_look_at_the_disk(world):
    for name in ("src/a.py", "src/deep/.env", "setup.py", "s\x1bneaky"):
        world.write(name)
    assert completions("s", world.locations) == ["setup.py", "src/"]
    assert completions("~/wo", world.locations) == ["~/work/"]
    assert completions("nowhere/\0", world.locations) == []
    assert what_matches(".env", True, world.locations) == "Matches 1 path now: ./src/deep/.env"
    assert "does not exist" in what_matches(".env", False, world.locations)
    with pytest.raises(UsageError):
        what_matches(" ", False, world.locations)
