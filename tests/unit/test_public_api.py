import re
import typing

import pytest

import sandbox_core
from tests.support.world import REPOSITORY

RELEASED = {
    *("Action", "Answer", "Decision", "Outcome", "Policy", "Prompt", "Request", "Result", "Sandbox"),
    *("BackendError", "ConfigError", "RefusedError", "SandgateError", "SessionError"),
    *("decide", "load_policy", "request_for"),
}


def test_every_released_name_is_still_there_and_every_name_is_in_the_manual():
    manual = (REPOSITORY / "docs" / "library.md").read_text()
    assert set(sandbox_core.__all__) >= RELEASED
    for name in sandbox_core.__all__:
        assert getattr(sandbox_core, name) and re.search(rf"`{name}\b", manual), name


def test_the_types_of_the_documented_fields_are_exported():
    assert typing.get_type_hints(sandbox_core.Policy)["level"] is sandbox_core.Level
    assert typing.get_type_hints(sandbox_core.Decision)["ground"] is sandbox_core.Ground


def test_a_bad_flag_raises_an_exported_error(world):
    with pytest.raises(sandbox_core.UsageError, match="--sandbox takes"):
        sandbox_core.load_policy(world.project, ["--sandbox", "wide"])
