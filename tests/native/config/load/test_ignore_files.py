import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.config.load.ignore_files import IgnoreFile

pytestmark = pytest.mark.native


def test_ignore_rules_agree_with_git(world):
    folders = ["a", "b", "a/a", "a/b", "b/a.x"]
    files = ["c", "c.x", "a/c", "a/c.x", "a/a/b", "a/b/c.x", "b/b", "b/a.x/c"]
    for name in files:
        world.write(name)
    subprocess.run(["git", "init", "-q"], cwd=world.project, env=world.env, check=True)
    body = st.lists(st.sampled_from(["a", "b", "c", "*", "**", "*.x", "?", "[ab]"]), min_size=1, max_size=3)
    line = st.tuples(
        st.sampled_from(["", "", "!", "/", "!/"]), body.map("/".join), st.sampled_from(["", "", "/", " "])
    )

    @given(st.lists(line.map("".join), min_size=1, max_size=4).map("\n".join))
    def check(text):
        path = world.write(".gitignore", text)
        command = ["git", "check-ignore", *folders, *files]
        theirs = subprocess.run(command, cwd=world.project, env=world.env, capture_output=True, text=True)
        rules = IgnoreFile(str(path), text.encode())
        ours = [name for name in folders + files if rules.match(str(world.project / name), name in folders)]
        assert ours == theirs.stdout.split()

    check()
