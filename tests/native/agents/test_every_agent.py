"""The same cases, against each real agent."""

import json

import pytest

from sandbox_core.agents import NAMES
from tests.support.agents import cases
from tests.support.agents.driver import Driver

pytestmark = [pytest.mark.native, pytest.mark.timeout(180)]


@pytest.mark.parametrize("name", NAMES)
def test_the_table_of_cases(world, name):
    world.configure(**cases.SETTINGS)
    agent = Driver(world, name)
    table = cases.table(world, agent)
    settings = [
        path for path in world.home.rglob("*") if path.name.startswith(("settings.", "config.", "opencode."))
    ]
    before = [path.read_bytes() for path in settings]

    failures = cases.failures(world, agent, table)

    assert not failures, "\n".join(failures)
    assert [path.read_bytes() for path in settings] == before


def test_the_doctor_finds_each_at_its_tested_version_and_sees_a_setup(world):
    agent = Driver(world, "claude")
    agent.sandgate("setup", "claude")

    passed = {
        check["name"]: check["passed"] for check in json.loads(agent.sandgate("doctor", "--json"))["basics"]
    }

    assert [passed[name] for name in NAMES] == [True] * len(NAMES)
    assert (passed["claude setup"], passed["codex setup"]) == (True, False)
