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


def entry(time, target, decision="deny", action="read", **more):
    return AuditEntry(time=time, action=action, target=target, decision=decision, by="rule", **more)


def test_folding_keeps_the_order_of_time():
    feed = Feed(entry(time, target) for time, target in enumerate("abab"))
    assert [line.entry.time for line in feed.lines] == [0, 1]


def test_the_last_word_on_a_grant_or_a_path_is_the_last_line():
    grant, revoke = (entry(1, f"{verb} read /a", action="policy") for verb in ("allow", "revoke"))
    for entries in (
        [grant, revoke, grant],
        [entry(1, "/a"), grant, entry(1, "/a")],
        [entry(1, "/a", "allow"), entry(1, "/a"), entry(1, "/a", "allow")],
    ):
        assert [line.entry for line in Feed(entries).lines] == entries


def test_the_timeline_has_a_row_for_each_run_even_where_the_feed_folds():
    feed = Feed(entry(time, "/a", command="cat /a", run=run) for time, run in enumerate("121"))
    assert len(feed.lines) == 1
    assert [(run.id, len(run.refusals)) for run in feed.timeline.runs] == [("1", 1), ("2", 1)]


def test_an_older_log_is_gathered_by_the_commands_text():
    start = entry(1, "make", "allow", "command", command="make")
    host = entry(1, "example.com:443", "allow", "connect", command="make")
    runs = Feed([start, host, entry(1, "/a", command="make"), start]).timeline.runs
    assert [(run.hosts, len(run.refusals)) for run in runs] == [(("example.com:443",), 1), ((), 0)]


def test_a_command_that_began_before_the_panel_opened_is_one_row():
    feed = Feed([entry(5, "/b", command="make", run="1")])
    for _ in range(2):
        feed.set_past(Feed([entry(1, "/a", command="make", run="1"), entry(2, "/c", command="ls", run="2")]))
    assert [(run.command, run.started, len(run.refusals)) for run in feed.timeline.runs] == [
        ("make", 1, 2),
        ("ls", 2, 1),
    ]
