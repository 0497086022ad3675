"""What the config files say, tried from a shell in the real sandbox."""

import pytest

from tests.support.configs import Configs

pytestmark = pytest.mark.native


def works(world, *scripts, flags=()):
    """The scripts that succeed, of several run in one command."""
    steps = [f"( {script} ) >/dev/null 2>&1 && echo {number}" for number, script in enumerate(scripts)]
    result = world.shell("; ".join([*steps, "true"]), *flags)
    assert result.returncode == 0, result.stderr
    return [scripts[int(number)] for number in result.stdout.split()]


def test_a_playpen_config_holds_in_the_shell(world):
    configs = Configs(world)
    projects = [
        {"root": "~/work/project", "access": "read-write"},
        {"root": "~/lib", "access": "read-only"},
        {"root": "~/lib/scratch", "access": "read-write"},
    ]
    configs.put("playpen", {"sandboxes": {"a": {"projects": projects}, "b": {"projects": projects[:1]}}})
    configs.put("project_playpen", {"bySandbox": {"a": {"allowWrite": ["src"], "ignoreFiles": [".hide"]}}})
    configs.put(".hide", "*.secret\nnotes/\n")
    for name in ("src/a.secret", "notes/a", "top", "../../lib/a", "../../lib/scratch/a", "../../other"):
        configs.put(name, "text")

    locked = world.shell("touch src/ran")
    assert (locked.returncode, "--playpen" in locked.stderr) == (125, True)

    allowed = ["cat top", "touch src/new", "cat ~/lib/a", "touch ~/lib/scratch/new"]
    refused = [
        "touch new",
        "echo >> top",
        "touch ~/lib/new",
        "cat ~/other",
        "cat src/a.secret",
        "cat notes/a",
    ]
    refused += ["cat .hide", "touch src/new.secret", "mv src/a.secret src/plain"]
    assert works(world, *allowed, *refused, flags=("--playpen", "a")) == allowed
    assert works(world, "touch new", "cat ~/lib/a", flags=("--playpen", "b")) == ["touch new"]


def test_a_command_started_after_a_save_sees_it(world):
    configs = Configs(world)
    outside = f"cat {configs.put(world.outside / 'a', 'text')}"
    assert works(world, "touch a", outside) == ["touch a"]
    configs.put("project", {"filesystem": {"denyWrite": ["a"], "allowRead": [str(world.outside)]}})
    assert works(world, "touch a", outside) == []
    assert world.sandgate("trust", "--yes").returncode == 0
    assert works(world, "touch a", outside) == [outside]
    configs.put("project", "{")
    assert works(world, "touch a", outside) == [outside]
