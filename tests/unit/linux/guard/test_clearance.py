"""Whatever the native fast path takes for itself, `decide()` allows."""

import ctypes
import os
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sandbox_core.linux.guard.native import library
from sandbox_core.policy.clearance import Clearance, fold
from sandbox_core.policy.decide import decide
from sandbox_core.policy.file_rules import FileRules
from sandbox_core.policy.model import Policy
from sandbox_core.policy.patterns import parents
from sandbox_core.policy.types import Action, Level, Request
from tests.unit.linux.guard.test_creation_cache import FOLDERS, NAMES, files, parsed

pytestmark = pytest.mark.native

ODD = ["X.KEY", "x.key.", ".GIT", ".git.sandgate-new", "objects", "worktrees", "node_modules", "t", ".venv"]
KINDS = ({}, {"folder": True, "new_folder": True}, {"subtree": True}, {"folder": True, "subtree": True})
PROJECT = FileRules(allow_write=parsed("."))


def matcher(policy, folders):
    """The C code's answer for a path, with each of these folders cleared if it can be."""
    clearance = Clearance(policy)
    roots = [(folder, folder, fold(folder)) for folder in folders if clearance.clears(policy, folder)]
    cleared = library.cleared(library.rules_for(clearance), roots, 0)
    compiled, host = library.load({}), ctypes.create_string_buffer(4096)
    assert compiled, "The fast path was not built. Run `make setup`."
    return lambda path: compiled.sandgate_on_host(ctypes.byref(cleared), os.fsencode(path), host)


@settings(max_examples=settings.default.max_examples // 2)
@example(replace(PROJECT, deny_write=parsed("./a/b", "*.key", deny=True)), Level.WRITE, [["a", "b"], ["A"]])
@given(
    files,
    st.sampled_from([Level.WRITE, Level.WRITE, Level.READ]),
    st.lists(st.lists(st.sampled_from(["a", "b", "a", "b"]) | st.sampled_from(NAMES + ODD), max_size=3)),
)
def test_what_it_takes_is_allowed_in_every_way(files, level, tails):
    policy = Policy("/p", "/h", "/o/temp", files, level=level)
    paths = ["/".join([folder, *tail]) for folder in FOLDERS for tail in tails[:12]]
    paths += [f"{folder}/{name}" for folder in FOLDERS for name in NAMES + ODD]
    folders = sorted({parent for path in paths for parent in parents(path)[:-1]}, key=len)
    # The deepest root counts, so the widest must be tried without the others too.
    for takes in (matcher(policy, folders), matcher(policy, ["/p", "/o", "/h"])):
        for path in filter(takes, paths):
            requests = [Request(Action.READ, path), *(Request(Action.WRITE, path, **kind) for kind in KINDS)]
            assert all(decide(policy, request).allowed for request in requests), path


@pytest.mark.parametrize(
    ("path", "taken"),
    [
        ("/p/src/a/b.txt", True),
        ("/p/.venv/lib/config", True),
        ("/p/node_modules/.pnpm/a/hooks/b.js", True),
        ("/p/.git/objects/ab/cd", True),
        ("/p/.git/config", False),
        ("/p/src/a.PEM", False),
        ("/p/src/../../etc/x", False),
        ("/p/src//x", False),
        ("/p/src/", False),
        ("/project/x", False),
        ("/p", False),
        ("/p/" + "x/" * 3000, False),
    ],
)
def test_it_takes_ordinary_work_and_no_roundabout_path(path, taken):
    policy = Policy("/p", "/h", "/t", replace(PROJECT, deny_write=parsed("*.pem", deny=True)))
    assert matcher(policy, ["/p", "/p/.git", "/p/.git/objects"])(path) is taken
