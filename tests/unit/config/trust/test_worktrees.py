"""Worktrees that real git made share the main one's config and trust."""

import shutil
import subprocess
from pathlib import Path

import pytest

from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.config.trust.record import record_path
from sandbox_core.policy.types import Action, Grant, Scope

CONFIG = ".pi/sandbox.json"
GRANT = Grant(Action.CONNECT, "example.com")


def git(world, script):
    identity = 'git() { command git -c user.name=A -c user.email=a@example.com "$@"; }; '
    subprocess.run(["sh", "-ec", identity + script], cwd=world.project, env=world.env, check=True)


@pytest.fixture
def trees(world):
    world.write("src/a")
    git(world, "git init -qb main; git add .; git commit -qm a; git worktree add -q ../deep/linked")
    return world.project, world.project.parent / "deep/linked"


def enter(configs, folder):
    configs.world.project = folder
    return ConfigEditor(configs.world.locations)


@pytest.mark.parametrize("below", ["", "src"])
def test_a_grant_and_its_revocation_reach_every_worktree(configs, trees, below):
    main, linked = (tree / below for tree in trees)
    enter(configs, linked).grant(GRANT, Scope.PROJECT)
    for tree in (main, linked):
        editor = enter(configs, tree)
        assert configs.outcome("connect", "example.com") == "allow"
    assert editor.revoke(GRANT, Scope.PROJECT)
    enter(configs, main)
    assert configs.outcome("connect", "example.com") == "ask"


def test_the_worktrees_of_a_bare_repository_share_too(configs, trees):
    git(
        configs.world,
        "git clone -q --bare . ../b.git; cd ../b.git; git worktree add -q ../1; git worktree add -q ../2",
    )
    enter(configs, trees[0].parent / "1").grant(GRANT, Scope.PROJECT)
    enter(configs, trees[0].parent / "2")
    assert configs.outcome("connect", "example.com") == "allow"


def test_trust_is_shared_except_in_a_path_that_leads_elsewhere(configs, trees):
    linked = trees[1]
    for tree in trees:
        configs.put(tree / CONFIG, {"passEnv": ["A"], "filesystem": {"allowRead": [".", "../data"]}})
    configs.trust()
    enter(configs, linked)
    assert configs.waiting() == [f'Read "../data" (here "{linked.parent}/data") (filesystem.allowRead)']
    configs.trust()
    assert configs.outcome("read", "../data/a") == "allow"


def test_a_grant_from_the_main_worktree_keeps_a_linked_ones_narrower_list(configs, trees):
    configs.editor.grant(Grant(Action.WRITE, "/srv/a"), Scope.PROJECT)
    configs.put(trees[1] / CONFIG, {"filesystem": {"allowWrite": ["src"]}})
    enter(configs, trees[1])
    assert [configs.outcome("write", path) for path in ("/srv/a", "src/a", "a")] == ["allow", "allow", "ask"]


@pytest.mark.parametrize("forgery", ["copy", "main", "own folder", "broken link"])
def test_without_the_back_link_only_the_denials_are_shared(configs, trees, forgery):
    main, linked = trees
    configs.editor.grant(GRANT, Scope.PROJECT)
    configs.editor.add(Scope.PROJECT, "filesystem.denyRead", ".env")
    forged = configs.world.outside
    if forgery == "copy":
        shutil.copy(linked / ".git", forged)
    elif forgery == "main":
        configs.put(forged / ".git", f"gitdir: {main}/.git\n")
    elif forgery == "own folder":
        for name, text in (("commondir", f"{main}/.git"), ("gitdir", f"{forged}/.git"), ("HEAD", "")):
            configs.put(forged / "own" / name, text)
        configs.put(forged / ".git", "gitdir: own\n")
    else:
        forged = linked
        configs.put(main / ".git/worktrees/linked/gitdir", "/nowhere/.git\n")
    editor = enter(configs, forged)
    assert (configs.outcome("connect", "example.com"), configs.waiting()) == ("ask", [])
    assert configs.outcome("read", ".env") == ("allow" if forgery == "main" else "deny")
    before = (main / CONFIG).read_text()
    configs.put(forged / CONFIG, before)
    assert len(configs.waiting()) == 1
    editor.grant(Grant(Action.TOOL, "x"), Scope.PROJECT)
    assert (main / CONFIG).read_text() == before


def test_a_linked_worktrees_own_record_of_version_1_still_counts(configs, trees):
    linked = trees[1]
    editor = enter(configs, linked)
    configs.put(linked / CONFIG, {"filesystem": {"allowRead": ["../data"]}})
    accepted = [{"key": ["filesystem", "allowRead"], "value": "../data"}]
    stored = {"version": 1, "project": str(linked), "accepted": accepted, "declined": []}
    configs.put(Path(record_path(configs.world.locations)), stored)
    assert configs.outcome("read", "../data/a") == "allow"
    editor.grant(GRANT, Scope.PROJECT)
    assert (configs.outcome("read", "../data/a"), configs.waiting()) == ("allow", [])
