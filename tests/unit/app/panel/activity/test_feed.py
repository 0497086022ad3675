from sandbox_core.audit.entry import AuditEntry
from sandgate_app.panel.activity import feed as feed_module
from sandgate_app.panel.activity.feed import Feed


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
