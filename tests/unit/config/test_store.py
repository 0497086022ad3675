import time

import pytest

from sandbox_core.config.flags import Options
from sandbox_core.config.load import reader
from sandbox_core.config.store import ConfigStore
from sandbox_core.errors import ConfigError, UsageError
from sandbox_core.policy.types import Action, Grant, Level


class Clock:
    """Stands still until it is moved. A sleep moves it, and runs what is to happen meanwhile."""

    def __init__(self):
        self.now = time.time_ns()
        self.meanwhile = None

    def time_ns(self):
        return self.now

    def sleep(self, seconds):
        self.meanwhile()
        self.advance(seconds)

    def advance(self, seconds):
        self.now += int(seconds * 1e9)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def open_store(world, clock):
    return lambda: ConfigStore(world.locations, clock)


@pytest.fixture
def reads(monkeypatch):
    """The paths whose content is read from now on."""
    paths, real = [], reader.read_bytes
    monkeypatch.setattr(reader, "read_bytes", lambda path: paths.append(path) or real(path))
    return paths


def timeout_of(store):
    return store.policy(Options()).prompt_timeout


def lasting(seconds):
    return {"permissionPromptTimeoutSeconds": seconds}


def test_a_refresh_says_what_changed(configs, open_store):
    configs.put("global", {"level": "r", "filesystem": {"denyRead": ["a"]}})
    store = open_store()
    configs.put("global", {"network": {"mode": "off"}, "filesystem": {"denyRead": ["b"]}})
    assert store.stale()
    assert [sentence.removeprefix("~/.pi/agent/sandbox.json: ") for sentence in store.refresh()] == [
        "level is no longer set.",
        'filesystem.denyRead gained "b".',
        'filesystem.denyRead lost "a".',
        'network.mode is now "off".',
    ]
    assert store.policy(Options()).level == "w"


def test_with_no_change_a_refresh_is_silent_and_keeps_the_policy(configs, open_store):
    configs.put("global", lasting(1))
    store = open_store()
    policy = store.policy(Options())
    assert (store.stale(), store.refresh()) == (False, None)
    assert store.policy(Options()) is policy
    assert store.refresh(force=True) == []
    assert store.policy(Options()) is not policy


def test_a_new_comment_is_a_change_with_nothing_to_say(configs, open_store):
    configs.put("global", "{}")
    store = open_store()
    configs.put("global", "{} // mine")
    assert store.refresh() == []


@pytest.mark.parametrize("seconds_until_looking", [0, 60])
def test_two_saves_within_one_tick_of_the_clock_are_both_seen(
    configs, open_store, clock, monkeypatch, seconds_until_looking
):
    path = configs.put("global", lasting(1))
    clock.now = path.stat().st_ctime_ns
    # The test's own file system has too fine a clock to give two saves one stamp.
    real, frozen = reader._stamp, reader._stamp(str(path))
    monkeypatch.setattr(reader, "_stamp", lambda name: frozen if name == str(path) else real(name))
    store = open_store()
    configs.put("global", lasting(2))
    clock.advance(seconds_until_looking)
    store.refresh()
    assert timeout_of(store) == 2


def test_a_file_is_read_again_only_until_its_tick_has_passed(configs, open_store, clock, reads):
    path = configs.put("global", lasting(1))
    clock.now = path.stat().st_ctime_ns
    store = open_store()
    for seconds, expected in ((1, [str(path)]), (2, [str(path)]), (0, [])):
        clock.advance(seconds)
        reads.clear()
        assert (store.stale(), reads) == (False, expected)


def test_a_file_that_an_editor_has_just_emptied_is_waited_for(configs, open_store, clock):
    configs.put("global", lasting(1))
    store = open_store()
    clock.now = configs.put("global", "").stat().st_ctime_ns
    clock.meanwhile = lambda: configs.put("global", lasting(2))
    store.refresh()
    assert timeout_of(store) == 2


def test_a_file_that_has_long_been_empty_is_not_waited_for(configs, open_store, clock):
    configs.put("global", "")
    clock.advance(60)
    clock.meanwhile = lambda: pytest.fail("it waited")
    assert timeout_of(open_store()) == 600


def test_a_broken_edit_keeps_the_last_good_policy_until_it_is_mended(configs, open_store):
    configs.put("project", lasting(1))
    store = open_store()
    path = configs.put("project", '{\n  "level": }')
    assert "last good policy" in store.refresh()[0]
    assert (store.problem.file, store.problem.line, store.problem.column) == (str(path), 2, 12)
    assert timeout_of(store) == 1
    assert store.refresh() is None
    configs.put("project", lasting(2))
    assert store.refresh()[0] == "The config is valid again."
    assert (store.problem, timeout_of(store)) == (None, 2)


def test_a_broken_project_file_does_not_hold_up_a_change_to_the_global_one(configs, open_store):
    configs.put("global", {"filesystem": {"allowRead": ["/srv"]}})
    configs.put("project", {"level": "r"})
    store = open_store()
    configs.put("project", "<<<<<<< HEAD")
    store.refresh()
    configs.put("global", {})
    store.refresh()
    policy = store.policy(Options())
    assert (configs.outcome("read", "/srv/a", policy), policy.level) == ("ask", "r")
    assert store.problem.file == str(configs.paths["project"])


def test_with_no_good_policy_there_is_none(configs, open_store):
    configs.put("global", "{")
    store = open_store()
    with pytest.raises(ConfigError):
        store.policy(Options())
    assert "Nothing runs" in store.refresh(force=True)[0]
    configs.put("global", lasting(1))
    store.refresh()
    assert timeout_of(store) == 1


def test_trust_applies_what_was_shown(configs, open_store):
    configs.put("project", {"enabled": False})
    store = open_store()
    sentences, digest = store.untrusted()
    assert sentences == ["Set enabled to false, which switches the sandbox off"]
    with pytest.raises(UsageError, match="changed after it was shown"):
        store.trust("another digest")
    assert store.policy(Options()).enabled
    store.trust(digest)
    assert (store.untrusted(), store.policy(Options()).enabled) == (None, False)


def test_a_broken_config_cannot_be_trusted(configs, open_store):
    configs.put("project", {"enabled": False})
    store = open_store()
    configs.put("project", "{")
    with pytest.raises(ConfigError):
        store.trust(store.untrusted()[1])
    assert store.policy(Options()).enabled


def test_trust_given_in_another_process_is_noticed(configs, open_store):
    store = open_store()
    configs.put("project", {"enabled": False})
    assert store.refresh()[-1] == "What the project's config widens waits for your trust."
    configs.trust()
    assert store.refresh() == ["The project's settings were trusted, and now apply."]
    assert not store.policy(Options()).enabled


def test_each_set_of_flags_and_grants_has_its_own_cached_policy(open_store):
    store = open_store()
    askers = [(Options(),), (Options(level=Level.READ),), (Options(), (Grant(Action.TOOL, "search"),))]
    policies = [store.policy(*asker) for asker in askers]
    assert len(set(policies)) == 3
    assert [store.policy(*asker) for asker in askers] == policies


def test_the_cache_forgets_what_is_not_in_use(open_store):
    store = open_store()
    plain = store.policy(Options())
    grants = [(Grant(Action.TOOL, f"tool{number}"),) for number in range(100)]
    policies = [store.policy(Options(), each) for each in grants]
    assert store.policy(Options()) is plain
    assert store.policy(Options(), grants[-1]) is policies[-1]
    assert store.policy(Options(), grants[0]) is not policies[0]
