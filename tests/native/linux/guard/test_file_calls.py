"""In the project, file calls do what they do outside, and the corners open no way around a rule."""

import os
import stat
from pathlib import Path

import pytest

from tests.support import file_calls
from tests.support.guarded import PYTHON
from tests.support.world import eventually

pytestmark = pytest.mark.native


def test_every_case_holds_and_nothing_asks(box, world):
    script = world.write("file_calls.py", Path(file_calls.__file__).read_text())
    command = box.start(PYTHON, "-S", script, ".", ask=False).finish()
    assert file_calls.failures(command.output) == {}
    assert command.gatekeeper.asked == []


def test_a_closed_folder_hides_no_denied_name_from_a_move(box, world):
    world.write("a/closed/key.pem").parent.chmod(0o300)
    assert box.python("attempt(os.rename, 'a', 'b')", deny_write=("*.pem",)).words == ["EACCES"]
    assert stat.S_IMODE(os.stat(world.project / "a/closed").st_mode) == 0o300


def test_rules_hold_below_the_longest_path(box):
    code = """
        for _ in range(20):
            os.mkdir('n' * 250); os.chdir('n' * 250)
        attempt(open, 'key.pem', 'w'); attempt(open, 'key.txt', 'w')
    """
    assert box.python(code, deny_write=("*.pem",)).words == ["EACCES", "ok"]


def test_a_denied_file_stays_denied_once_its_name_is_gone(box, world):
    key = world.write("key.pem")
    os.link(key, world.outside / "other")
    command = box.start_python(
        """
        file = os.open('key.pem', os.O_RDONLY); open('opened', 'w')
        while os.fstat(file).st_nlink > 1: time.sleep(0.01)
        attempt(os.fchmod, file, 0o777)
        """,
        deny_write=("*.pem",),
    )
    eventually((world.project / "opened").exists)
    key.unlink()
    assert command.finish().words == ["EACCES"]
