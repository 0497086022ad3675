import re

import pytest

from sandbox_core.errors import SandgateError
from sandbox_core.policy.lapse import Lapse
from sandbox_core.policy.limits import Limits
from sandbox_core.policy.types import Scope
from tests.support.configs import Configs


@pytest.fixture
def configs(world):
    return Configs(world)


def test_they_are_off_unless_set(configs):
    assert not configs.policy().limits


@pytest.mark.parametrize("text", ["4g", "4G", " 4 GB ", "4GiB", "4096m", "0.00390625t"])
def test_a_size_as_people_type_it(configs, text):
    configs.put("global", {"limits": {"memory": text}})
    assert configs.policy().limits.memory_bytes == 4 << 30


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        *(("memory", bad, "with its unit") for bad in ("lots", "", "512", 4096, "-1g", "4,5g", True, ["4g"])),
        *(("memory", bad, "must be from") for bad in ("0g", "4k", "99999t")),
        *(("processes", bad, "whole number") for bad in (0, -1, 2.5, "many", True, 10**9, [3])),
    ],
)
def test_a_bad_value_names_the_setting_and_the_fix(configs, key, value, advice):
    """The file loads, as it did before there were limits, and the other limit holds."""
    configs.put("global", {"limits": {"memory": "1g", "processes": 9, key: value}})
    policy = configs.policy()
    (lapse,) = policy.warnings
    assert isinstance(lapse, Lapse) and re.search(rf"limits\.{key} is not fully in force.*{advice}", lapse)
    kept = (None, 9) if key == "memory" else (1 << 30, None)
    assert (policy.limits.memory_bytes, policy.limits.processes) == kept


def test_a_bad_value_is_not_saved(configs):
    with pytest.raises(SandgateError, match="with its unit"):
        configs.editor.set(Scope.GLOBAL, ("limits", "memory"), "lots")
    assert not configs.paths["global"].exists()


@pytest.mark.parametrize("value", [5, "4g", ["4g"], {"cpu": 2}])
def test_another_tools_limits_load_with_a_warning(configs, value):
    configs.put("global", {"limits": value})
    assert any("limits" in warning for warning in configs.policy().warnings)


def test_a_project_lowers_or_adds_one_without_asking(configs):
    configs.put("global", {"limits": {"memory": "4g"}})
    configs.put("project", {"limits": {"memory": "900m", "processes": 50}})
    assert (configs.policy().limits, configs.waiting()) == (Limits("900m", 50), [])


def test_not_even_a_trusted_project_raises_one(configs):
    own = configs.put("global", {"limits": {"memory": "900m", "processes": 50}})
    configs.put("project", {"limits": {"memory": "4g", "processes": 51}})
    assert configs.policy().limits == Limits("900m", 50)
    configs.trust()
    policy = configs.policy()
    assert (policy.limits, policy.source_of("limits.memory")) == (Limits("900m", 50), str(own))
    assert any("can only lower it" in warning for warning in policy.warnings)


def test_null_in_a_project_lifts_nothing(configs):
    configs.put("global", {"limits": {"memory": "900m"}})
    configs.put("project", {"limits": {"memory": None}})
    assert configs.policy().limits == Limits("900m")
