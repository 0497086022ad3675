import pytest

from sandbox_core.host.environment import command_environment


def masked(*entries):
    return {"credentials": {"envVars": list(entries)}}


def entry(hosts=("api.example.com",), name="PLAIN", mode="mask"):
    return {"name": name, "mode": mode, "injectHosts": hosts}


def masks(configs):
    policy = configs.policy()
    assert "PLAIN" not in command_environment(policy, {"PLAIN": "value"})
    return [(mask.name, *mask.hosts) for mask in policy.credentials.masks]


@pytest.mark.parametrize("hosts", [["API.example.com."], "api.example.com", ["https://api.example.com/v1"]])
def test_a_mask_as_people_write_it(configs, hosts):
    configs.put("global", {**masked(entry(hosts, mode="Mask")), "passEnv": ["*"]})
    assert masks(configs) == [("PLAIN", "api.example.com")]
    assert configs.policy().lapses == []


@pytest.mark.parametrize("hosts", [[], None, ["*"], ["a b"], [3], ["example.com/path"]])
def test_a_mask_that_cannot_apply_denies_and_says_so(configs, hosts):
    configs.put("global", masked(entry(hosts)))
    assert masks(configs) == []
    assert '"PLAIN" is denied outright' in configs.policy().lapses[0]


def test_a_projects_mask_denies_until_it_is_trusted(configs):
    configs.put("project", masked(entry()))
    assert masks(configs) == []
    assert configs.waiting() == ['Send the value of "PLAIN" to "api.example.com" (credentials.envVars)']
    configs.trust()
    assert masks(configs) == [("PLAIN", "api.example.com")]
    configs.put("project", masked(entry(["api.example.com", "example.org"])))
    assert masks(configs) == []


@pytest.mark.parametrize("scope", ["global", "project"])
@pytest.mark.parametrize("name", ["PLAIN", "PL*"])
def test_a_denial_anywhere_beats_a_mask(configs, scope, name):
    denial = {"name": name, "mode": "deny"}
    configs.put("global", masked(entry(), *[denial] * (scope == "global")))
    configs.put("project", masked(*[denial] * (scope == "project")))
    assert masks(configs) == []
