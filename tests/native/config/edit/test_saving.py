import subprocess
import sys

import pytest

from sandbox_core.policy.types import Scope
from tests.support.configs import Configs

pytestmark = pytest.mark.native

GRANT_MANY = """
import sys
from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.locations import Locations
from sandbox_core.policy.types import Action, Grant, Scope
editor = ConfigEditor(Locations(sys.argv[1]))
print(flush=True)
sys.stdin.read()
for number in range(15):
    editor.grant(Grant(Action.READ, f"{sys.argv[1]}/{number}"), Scope.GLOBAL)
"""


def test_a_hand_edit_and_grants_from_two_projects_at_once_are_all_kept(world):
    configs = Configs(world)
    path = configs.put("global", {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": world.env}
    children = [
        subprocess.Popen([sys.executable, "-c", GRANT_MANY, p], **pipes)
        for p in (world.project, world.outside)
    ]
    for child in children:
        child.stdout.readline()
    path.write_text('{"other": 1 /* theirs */}')
    for child in children:
        child.stdin.close()
    for child in children:
        with child:
            assert child.wait() == 0
    assert len(set(configs.editor.read(Scope.GLOBAL)["filesystem"]["allowRead"])) == 31
    assert "/* theirs */" in path.read_text()
