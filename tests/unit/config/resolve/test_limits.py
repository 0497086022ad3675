import pytest

from sandbox_core.errors import ConfigError
from sandbox_core.policy.limits import Limits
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
    configs.put("global", {"limits": {key: value}})
    with pytest.raises(ConfigError, match=rf"limits\.{key}.*{advice}"):
        configs.policy()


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
