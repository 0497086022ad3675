import json
from dataclasses import replace

import pytest

from sandbox_core.agents.pi.inheritance import child_environment, resumed_flags
from sandbox_core.config.flags import parse_flags
from sandbox_core.config.store import ConfigStore
from sandbox_core.policy.types import Level


@pytest.mark.parametrize(
    ("config", "typed", "switched", "resumed"),
    [
        ({}, [], {"level": Level.READ}, (True, Level.READ)),
        ({}, ["--no-sandbox"], {"enabled": True}, (True, Level.WRITE)),
        ({"enabled": False}, [], {"enabled": True}, (True, Level.WRITE)),
        ({}, ["--dangerously-bypass-approvals-and-sandbox"], {"level": Level.WRITE}, (True, Level.WRITE)),
        ({}, [], {"enabled": False}, (True, Level.WRITE)),
        ({}, [], {"level": Level.YOLO}, (True, Level.WRITE)),
        ({}, ["--no-sandbox"], {}, (False, Level.WRITE)),
    ],
)
def test_a_new_session_keeps_a_switch_that_tightened_and_drops_one_that_unconfined(
    world, config, typed, switched, resumed
):
    world.configure(**config)
    store = ConfigStore(world.locations)
    options = replace(parse_flags(typed), **switched)
    policy = store.policy(parse_flags(resumed_flags(typed, options, store.policy(options))))
    assert (policy.enabled, policy.level) == resumed


def test_a_child_inherits_where_it_runs_but_nothing_that_widens(world):
    flags = ["--backend=landlock", "--add-dir=../x", "--no-sandbox", "--ask-for-approval=never"]
    policy = ConfigStore(world.locations).policy(parse_flags(flags))
    environment = child_environment(flags, policy)
    assert json.loads(environment["SANDGATE_PI_FLAGS"]) == ["--backend=landlock", "--ask-for-approval=never"]
    assert environment["PI_SANDBOX_LEVEL"] == "yolo"
    assert child_environment(flags, None)["PI_SANDBOX_LEVEL"] == "r"
