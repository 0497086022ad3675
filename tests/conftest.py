import gc
import os
import signal
import subprocess
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.support.sessions import talkers
from tests.support.world import World

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=50_000)
settings.load_profile(os.environ.get("SANDGATE_HYPOTHESIS_PROFILE", "seeded"))

REQUIRE_NATIVE = bool(os.environ.get("SANDGATE_REQUIRE_NATIVE") or os.environ.get("CI"))
INHERITED = ("XDG_", "PI_", "TMUX", "SSH_AUTH_SOCK", "NO_COLOR")


def pytest_configure():
    # A shell starts a background job with these ignored, and the programs under test would inherit that.
    for number, usual in (
        (signal.SIGINT, signal.default_int_handler),
        (signal.SIGQUIT, signal.SIG_DFL),
        (signal.SIGHUP, signal.SIG_DFL),
    ):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, usual)


def pytest_collection_modifyitems(items):
    """The tests that ask for extra time go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


def pytest_collection_finish():
    # All that is imported by now lasts for the run, and each full collection would walk it again.
    gc.freeze()


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path_factory):
    """No test sees the developer's home, proxy or agent."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(INHERITED):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp() / "unused-home"))


@pytest.fixture
def world(monkeypatch):
    # pytest's own folders are too deep for a unix socket's path.
    root = tempfile.mkdtemp(prefix="sg-", dir="/tmp")
    made = World(root)
    for name in ("HOME", "XDG_RUNTIME_DIR", "SANDGATE_TMPDIR"):
        monkeypatch.setenv(name, made.env[name])
    yield made
    try:
        made.close()
    finally:
        subprocess.run(["chmod", "-R", "u+rwX", root], capture_output=True)
        subprocess.run(["rm", "-rf", root], capture_output=True)


@pytest.fixture
def connect(world):
    """`connect(role, **hello)` gives a client of the world's session."""
    with talkers(world) as opener:
        yield opener


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if REQUIRE_NATIVE and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure here: {report.longrepr}"
    return report
