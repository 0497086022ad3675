import contextlib
import logging
import stat
from unittest import mock

from sandgate_app.panel import log_file
from sandgate_app.panel.log_file import logging_to_file, panel_log

log = logging.getLogger("sandgate")


@contextlib.contextmanager
def only_handler(world):
    """As in the panel's process, which has none of pytest's handlers."""
    with mock.patch.object(logging.root, "handlers", []):
        with logging_to_file(world.locations):
            yield
        assert logging.root.handlers == []


def test_the_first_record_makes_a_private_file_beside_the_sessions(world):
    path = panel_log(world.locations)
    with only_handler(world):
        assert not path.parent.exists()
        log.error("a stray byte: \udcff")
        logging.getLogger("asyncio").error("from a library")
    assert [line.split(" ", 2)[2] for line in path.read_text().splitlines()] == [
        "sandgate: a stray byte: \\udcff",
        "asyncio: from a library",
    ]
    assert str(path) == world.locations.session_log.removesuffix(".log") + ".panel.log"
    assert [stat.S_IMODE(it.stat().st_mode) for it in (path, *path.parents[:2])] == [0o600, 0o700, 0o700]


def test_a_full_log_starts_again(world, monkeypatch):
    monkeypatch.setattr(log_file, "MAX_BYTES", 10)
    with only_handler(world):
        log.error("first")
        log.error("second")
    [line] = panel_log(world.locations).read_text().splitlines()
    assert line.endswith("second") and "\0" not in line


def test_a_log_that_cannot_be_written_stays_off_the_terminal(world, capsys):
    world.write(world.locations.state_dir, "a file where the folder belongs")
    with only_handler(world):
        log.error("lost")
    assert capsys.readouterr() == ("", "")
