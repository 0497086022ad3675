import sys

import pytest

from tests.support.configs import Configs

pytestmark = pytest.mark.native


def test_a_path_that_the_locale_cannot_spell_is_an_error_and_not_a_crash(world):
    Configs(world).put("project", {"filesystem": {"denyRead": ["./café"]}})
    result = world.sandgate("config", "validate", env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    # File names are always UTF-8 on macOS.
    assert result.returncode == 0 if sys.platform == "darwin" else "Use a UTF-8 one" in result.stderr
