"""Undoing the files that an agent writes itself. The table of cases has the plain ones."""

import json
import subprocess

import pytest

from tests.support.agents.driver import Driver
from tests.support.trees import snapshot

pytestmark = [pytest.mark.native, pytest.mark.timeout(180)]

PATCH = """\
*** Begin Patch
*** Add File: new/deep/a.txt
+a
*** Update File: edited.txt
@@
-old
+new
*** Delete File: gone.txt
*** Update File: moved.txt
*** Move to: new/moved.txt
@@
-old
+new
*** End Patch"""


def listed(world):
    return [json.loads(line) for line in world.sandgate("changes", "--json").stdout.splitlines()]


@pytest.mark.parametrize("name", ["codex", "opencode"])
def test_a_patch_is_one_change_and_the_model_hears_once_of_its_undo(world, name):
    agent = Driver(world, name)
    if name == "opencode":
        agent.prepare(world, model="scripted/gpt-5")
    for file in ("edited.txt", "gone.txt", "moved.txt"):
        world.write(file, "old\n").chmod(0o750)
    before, seen = snapshot(world.project), []

    def undo():
        seen.extend(listed(world))
        world.sandgate("undo", "--yes", check=True)

    patch = ("apply_patch", PATCH if name == "codex" else {"patchText": PATCH})
    _, first, second = agent.run(patch, undo, agent.shell("true"), agent.shell("true")).told

    [change] = seen
    assert change["command"] == "apply_patch new/deep/a.txt edited.txt gone.txt moved.txt new/moved.txt"
    assert [change["counts"][kind] for kind in ("created", "changed", "deleted")] == [4, 1, 2]
    assert snapshot(world.project) == before
    assert ("The user undid" in first, "restored gone.txt" in first, "undid" in second) == (True, True, False)


def test_a_write_that_the_agent_itself_refuses_leaves_the_users_edit_out_of_the_history(world):
    claude = Driver(world, "claude")
    claude.arguments = ("-p", "go", "--permission-mode", "default")
    file = world.write("a.txt", "old\n")

    def edit_by_hand():
        assert file.read_text() == "old\n"
        file.write_text("by hand\n")

    ending = claude.run(claude.read(file), claude.write(file, "new\n"), edit_by_hand, claude.read(file))

    assert "by hand" in ending.told[2], ending
    assert listed(world) == []


def test_the_hook_after_a_call_never_blocks(world):
    claude = Driver(world, "claude")
    claude.sandgate("setup", "claude")
    folder = f"{world.locations.state_dir}/agents/claude"
    env = claude.env | {"SANDGATE_LAUNCH": "unknown"}

    statuses = [
        subprocess.run(
            f"{folder}/hook", input=json.dumps({"hook_event_name": event}), env=env, text=True
        ).returncode
        for event in ("PreToolUse", "PostToolUse")
    ]

    assert statuses == [2, 1]
