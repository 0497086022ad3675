import subprocess
import sys

import pytest

from sandbox_core.config.flag_table import FLAGS, split_flags
from sandbox_core.config.flags import parse_flags
from sandbox_core.errors import UsageError
from sandbox_core.policy.settings import ContainerSettings
from sandbox_core.policy.types import Approval, Level
from tests.support.world import REPOSITORY


def test_other_programs_arguments_are_left_alone():
    argv = ["-p", "hi", "--sandbox", "r", "--model=x", "--add-dir=a", "--", "--no-sandbox"]
    assert split_flags(argv) == (
        ["--sandbox", "r", "--add-dir=a"],
        ["-p", "hi", "--model=x", "--", "--no-sandbox"],
    )


def test_flags_are_light_enough_for_the_hot_path_and_for_starting_an_agent():
    code = """if True:
        import sys
        import sandbox_core.config.flag_table
        print({"dataclasses", "enum", "pydantic", "re"} & set(sys.modules))
        from sandbox_core.config.flags import parse_flags
        parse_flags(["--sandbox", "r", "--sandbox-network", "--add-dir", "a"])
        print({"pydantic"} & set(sys.modules))
    """
    # Without `site`, whose hooks for an editable install load some of these.
    found = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=REPOSITORY, text=True)
    assert found == "set()\nset()\n"


@pytest.mark.parametrize("flag", FLAGS, ids=lambda flag: flag.name)
def test_every_flag_changes_the_options(flag):
    value = [flag.choices[0] if flag.choices else "1"] if flag.takes_value else []
    assert parse_flags([flag.name, *value]) != parse_flags([])


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--sandbox"], "needs a value: one of r, w"),
        (["--playpen", "--no-sandbox"], "needs a value"),
        (["--playpen="], "needs a value"),
        (["--sandbox", "rw"], "takes one of"),
        (["--sandbox-memory", "lots"], "such as 512m"),
        (["--sandbox-memory", "0g"], "such as 512m"),
        (["--sandbox-cpus", "nan"], "such as 2"),
        (["--sandbox-cpus", "0"], "such as 2"),
        (["--sandbox-cpus", "1e1"], "such as 2"),
        (["--sandbox-cpus", "4097"], "such as 2"),
        (["--auto-review-model", "m" * 5000], "takes plain text"),
        (["--sandbox-name", "-rm"], "letters, digits"),
        (["--no-sandbox=maybe"], "takes no value"),
        (["--sandox"], "not a flag"),
    ],
)
def test_bad_flags_say_what_is_wanted(argv, message):
    with pytest.raises(UsageError, match=message):
        parse_flags(argv)


def test_an_unreadable_ceiling_is_not_taken_for_none():
    with pytest.raises(UsageError, match="PI_SANDBOX_LEVEL"):
        parse_flags([], "readonly")
    assert parse_flags([], "read-only").ceiling is Level.READ
    assert parse_flags([], "").ceiling is Level.YOLO


def test_flags_beat_both_files(configs):
    configs.put("global", {"level": "w", "approvalPolicy": "never", "enabled": False})
    configs.put("project", {"level": "w"})
    policy = configs.policy("--sandbox", "read-only", "--ask-for-approval=untrusted")
    assert (policy.enabled, policy.level, policy.approval) == (True, Level.READ, Approval.UNTRUSTED)
    assert policy.source_of("level") == "flag"


def test_shorthands_lose_to_a_flag_that_names_the_setting(configs):
    policy = configs.policy("--sandbox", "r", "--auto-review", "--auto-review-model", "acme/small")
    assert (policy.level, policy.review.automatic, policy.review.model) == (Level.READ, True, "acme/small")
    bypass = configs.policy("--dangerously-bypass-approvals-and-sandbox")
    assert (bypass.confined, bypass.approval) == (False, Approval.NEVER)
    assert configs.policy("--no-sandbox=false").confined


def test_add_dir_comes_on_top_of_the_project(configs):
    policy = configs.policy("--add-dir", "../a,../b:~/c", "--add-dir", "/srv/d")
    for path in ("x", "../a/x", "../b/x", "~/c/x", "/srv/d/x"):
        assert configs.outcome("write", path, policy) == "allow"
    assert configs.outcome("write", "../e/x", policy) == "ask"


def test_container_flags_choose_the_container_unless_a_backend_is_named(configs):
    flags = ["--sandbox-network", "--sandbox-mount-cwd", "--sandbox-mount-skills", "--sandbox-mount-ssh"]
    backend = configs.policy(*flags, "--sandbox-memory=1g", "--sandbox-cpus=.5", "--sandbox-name=box").backend
    assert backend.kind.name == "docker"
    assert backend.container == ContainerSettings(
        network=True, mount_cwd=True, mount_skills=True, mount_ssh=True, memory="1g", cpus=0.5, name="box"
    )
    assert configs.policy(*flags, "--backend", "landlock").backend.kind.name == "landlock"


@pytest.mark.parametrize("ceiling", ["r", "w"])
@pytest.mark.parametrize(
    "flags", [(), ("--no-sandbox",), ("--sandbox", "yolo"), ("--dangerously-bypass-approvals-and-sandbox",)]
)
def test_nothing_rises_above_the_ceiling(configs, ceiling, flags):
    configs.put("global", {"enabled": False, "level": "yolo", "sandboxUserShell": False})
    policy = configs.policy(*flags, ceiling=ceiling)
    assert (policy.enabled, policy.level, policy.sandbox_user_shell) == (True, ceiling, True)
    assert policy.source_of("level") == "PI_SANDBOX_LEVEL"


def test_a_child_may_go_below_the_ceiling(configs):
    assert configs.policy("--sandbox", "r", ceiling="w").level is Level.READ
    assert not configs.policy("--no-sandbox", ceiling="yolo").enabled
