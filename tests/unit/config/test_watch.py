import os
import shutil
import threading

import pytest

from sandbox_core.config import watch
from sandbox_core.config.flags import Options
from sandbox_core.config.load import snapshot
from sandbox_core.errors import ConfigError
from tests.support.world import eventually


def timeout_of(store):
    return store.policy(Options()).prompt_timeout


def lasting(seconds):
    return {"permissionPromptTimeoutSeconds": seconds}


def test_a_refresh_says_what_changed_and_is_silent_otherwise(configs):
    configs.put("global", {"level": "r", "filesystem": {"denyRead": ["a"]}})
    store = configs.store()
    policy = store.policy(Options())
    assert store.refresh() is None
    assert store.policy(Options()) is policy
    configs.put("global", {"network": {"mode": "off"}, "filesystem": {"denyRead": ["b"]}})
    assert [sentence.removeprefix("~/.pi/agent/sandbox.json: ") for sentence in store.refresh()] == [
        "level is no longer set.",
        'filesystem.denyRead gained "b".',
        'filesystem.denyRead lost "a".',
        'network.mode is now "off".',
    ]
    assert store.policy(Options()).level == "w"


def test_two_saves_within_one_tick_of_the_clock_are_both_seen(configs, monkeypatch):
    path = configs.put("global", lasting(1))
    real, frozen = snapshot._stamp, snapshot._stamp(str(path))
    monkeypatch.setattr(snapshot, "_stamp", lambda name: frozen if name == str(path) else real(name))
    monkeypatch.setattr(snapshot, "_age", lambda stamp: 0)
    store = configs.store()
    configs.put("global", lasting(2))
    store.refresh()
    assert timeout_of(store) == 2


def test_a_broken_edit_keeps_the_last_good_policy(configs):
    configs.put("project", lasting(1))
    store = configs.store()
    path = configs.put("project", '{\n  "level": }')
    assert "last good policy" in store.refresh()[0]
    assert (store.problem.file, store.problem.line, store.problem.column) == (str(path), 2, 12)
    assert timeout_of(store) == 1
    assert store.refresh() is None
    configs.put("project", lasting(2))
    assert store.refresh()[0] == "The config is valid again."
    assert (store.problem, timeout_of(store)) == (None, 2)


def test_with_no_good_policy_there_is_none(configs):
    configs.put("global", "{")
    store = configs.store()
    with pytest.raises(ConfigError):
        store.policy(Options())
    configs.put("global", lasting(1))
    store.refresh()
    assert timeout_of(store) == 1


def test_trust_given_in_another_process_is_noticed(configs):
    configs.put("project", {"enabled": False})
    store = configs.store()
    configs.trust()
    assert store.refresh() == ["The project's settings were trusted, and now apply."]
    assert not store.policy(Options()).enabled


@pytest.fixture
def watched(configs, monkeypatch):
    """Start a watcher. Its slow safety net is off, so only the kernel's events can wake it."""
    monkeypatch.setattr(watch, "_CHECK_SECONDS", 3600)
    stop, threads = threading.Event(), []

    def start():
        store = configs.store()
        threads.append(threading.Thread(target=watch.watch, args=(store, store.refresh, stop)))
        threads[0].start()
        return store

    yield start
    stop.set()
    threads[0].join(20)
    assert not threads[0].is_alive()


def seen(store, seconds):
    eventually(lambda: timeout_of(store) == seconds, what=f"the save of {seconds}")


def test_every_atomic_save_is_noticed(configs, watched):
    store = watched()
    for seconds in range(1, 6):
        configs.world.configure(**lasting(seconds))
        seen(store, seconds)


def test_a_folder_that_appears_and_is_replaced_is_followed(configs, watched):
    store = watched()
    for seconds in (1, 2):
        configs.put("project", lasting(seconds))
        seen(store, seconds)
        shutil.rmtree(configs.paths["project"].parent)
        seen(store, 600)


@pytest.mark.parametrize("linked", ["", "sandbox.json"], ids=["folder", "file"])
def test_symlinks_are_followed_and_may_move(configs, watched, linked):
    first, second = configs.world.outside / "a", configs.world.outside / "b"
    configs.put(first / "sandbox.json", lasting(1))
    configs.put(second / "sandbox.json", lasting(3))
    link = configs.paths["global"].parent / linked
    link.parent.mkdir(parents=True)
    link.symlink_to(first / linked)
    store = watched()
    configs.put(first / "sandbox.json", lasting(2))
    seen(store, 2)
    link.with_name("new").symlink_to(second / linked)
    os.replace(link.with_name("new"), link)
    seen(store, 3)
    configs.put(second / "sandbox.json", lasting(4))
    seen(store, 4)


def test_an_ignore_file_is_watched_too(configs, watched):
    configs.put("project", {"filesystem": {"ignoreFiles": [".aiignore"]}})
    store = watched()
    configs.put(".aiignore", "notes\n")
    eventually(lambda: configs.outcome("read", "notes", store.policy(Options())) == "deny")


def test_a_machine_with_no_watches_left_still_reloads(configs, watched, monkeypatch):
    def refuse(*args, **options):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watch.watchfiles, "watch", refuse)
    monkeypatch.setattr(watch, "_CHECK_SECONDS", 0.05)
    store = watched()
    configs.put("global", lasting(1))
    seen(store, 1)
