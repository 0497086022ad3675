"""The thread that checks running commands against the disk fails closed."""

import pytest

from sandbox_core.backends.bubblewrap.pool import Pool
from sandbox_core.errors import BackendError

pytestmark = pytest.mark.native


def test_a_command_that_cannot_be_watched_is_ended_and_the_watch_goes_on(rig, monkeypatch, caplog):
    for _ in range(2):
        running = rig.start("echo ready; exec sleep 300")
        running.wait_for("ready")
        with monkeypatch.context() as patch:
            patch.setattr(Pool, "_check", lambda pool: 1 / 0)
            with pytest.raises(BackendError, match="could not be checked"):
                running.finish()
    assert "ZeroDivisionError" in caplog.text
