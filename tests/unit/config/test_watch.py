import os
import shutil
import threading

import pytest

from sandbox_core.config import watch
from sandbox_core.config.flags import Options
from sandbox_core.config.store import ConfigStore
from tests.support.world import eventually


def timeout_of(store):
    return store.policy(Options()).prompt_timeout


def lasting(seconds):
    return {"permissionPromptTimeoutSeconds": seconds}


@pytest.fixture
def watched(configs, monkeypatch):
    """Start a watcher. Its slow safety net is off, so only the kernel's events can wake it."""
    monkeypatch.setattr(watch, "_QUIET_MILLISECONDS", 5)
    stop, threads = threading.Event(), []

    def start(check_seconds=3600, refresh=ConfigStore.refresh):
        store = configs.store()
        arguments = (store, lambda: refresh(store), stop, check_seconds)
        threads.append(threading.Thread(target=watch.watch, args=arguments))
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


@pytest.mark.parametrize(
    ("error", "logged"), [(OSError("OS file watch limit reached"), False), (KeyError("a fault"), True)]
)
def test_a_machine_where_watching_fails_still_reloads(configs, watched, monkeypatch, caplog, error, logged):
    refused = threading.Event()

    def refuse(*args, **options):
        refused.set()
        raise error

    monkeypatch.setattr(watch.watchfiles, "watch", refuse)
    store = watched(check_seconds=0.05)
    assert refused.wait(20)
    configs.put("global", lasting(1))
    seen(store, 1)
    assert ("watching the config" in caplog.text) is logged


def test_a_fault_in_a_reload_is_logged_and_the_reload_is_tried_again(configs, watched, caplog):
    faults = [KeyError("a fault")]

    def refresh(store):
        if faults:
            raise faults.pop()
        store.refresh()

    store = watched(check_seconds=0.05, refresh=refresh)
    configs.put("global", lasting(1))
    seen(store, 1)
    assert "reloading the config" in caplog.text
