"""Hiding or denying something must not make git fail, or see a change that is not there."""

import pytest

from tests.support.git import on_host, repository

pytestmark = pytest.mark.native

HIDDEN = (".env", "keys/a", "keys/deep/b")
LOOK = "git status -s; git diff; git diff HEAD --stat; git ls-files -md; x=$(git describe --always --dirty)"


@pytest.fixture
def tracked(world, user):
    """Each hidden file has a change on the host, which only a leak could show."""
    repository(world, world.project, ("README", *HIDDEN))
    for name in (*HIDDEN, "keys/untracked", "local.pem"):
        world.write(name, "A SECRET\n")
    world.configure(filesystem={"denyRead": [".env", "./keys", "*.pem"]})


def assert_untouched(world):
    for name in (*HIDDEN, "keys/untracked", "local.pem"):
        assert (world.project / name).read_text() == "A SECRET\n"
    expected = " M .env\n M keys/a\n M keys/deep/b\n?? keys/untracked\n?? local.pem\n"
    assert on_host(world, "git fsck --no-dangling; git status -s") == expected


@pytest.mark.parametrize(
    "history",
    [
        "touch -d '1 hour' .git/index",
        # git trusts no file that is as new as the index, and reads it.
        "touch -d '1 hour ago' .git/index",
        "git read-tree HEAD; git gc -q",
        "git update-index --split-index --index-version 4",
    ],
)
def test_hidden_files_are_neither_shown_nor_committed(user, world, tracked, history):
    on_host(world, history)
    done = user.run(
        f"{LOOK}; echo 2 >README; git commit -qam Second; touch new; git add -A; git commit -qm Third"
    )
    assert (done.returncode, done.stdout, done.stderr, user.asked) == (0, "", "", [])
    assert on_host(world, "git diff --name-only HEAD~2 HEAD") == "README\nnew\n"
    assert_untouched(world)


def test_they_survive_stash_reset_checkout_and_clean(user, world, tracked):
    done = user.run(f"""
        echo 2 >README; touch new; git stash -uq; git stash show -u --name-only; git stash pop -q
        git reset -q --hard; git checkout -q .; git clean -fdq; {LOOK}
    """)
    assert (done.returncode, done.stdout, user.asked) == (0, "README\nnew\n", []), done.stderr
    assert_untouched(world)


@pytest.mark.parametrize("change", ["echo other | tee .env keys/a", "git rm -qr .env keys"])
def test_a_switch_to_a_branch_where_they_differ_leaves_them(user, world, tracked, change):
    on_host(
        world,
        f"git worktree add -q ~/other; cd ~/other; {change}; git add -A; git commit -qm B; git switch -qd",
    )
    done = user.run(f"git switch -q other; {LOOK}; git switch -q main; {LOOK}")
    assert (done.returncode, done.stdout, user.asked) == (0, "", []), done.stderr
    assert "error" not in done.stderr and "warning" not in done.stderr
    assert_untouched(world)


def test_a_new_worktree_gets_all_of_its_files(user, world, tracked):
    world.configure(filesystem={"denyRead": [".env", "keys"]})
    assert user.runs_quietly(f"git worktree add -q new; cd new; {LOOK}") == ""
    assert on_host(world, "git -C new status -s; cat new/.env") == ".env\n"
    assert user.run("cat new/.env || mkdir -p sub/keys || touch sub/.env").returncode == 1

    world.configure(filesystem={"denyRead": [".env"], "denyWrite": [".env"]})
    assert user.run("git worktree add -q refused").returncode != 0
    assert not (world.project / "refused/.env").exists()


def test_a_program_that_calls_itself_git_gets_only_what_was_committed(user, world, tracked):
    done = user.run("cp /bin/cat git; ./git .env keys/a keys/untracked local.pem || cat .env keys/a")
    assert (done.returncode, done.stdout) == (1, ".env\nkeys/a\n")
    user.run("cp /bin/sh git; ./git -c 'echo x >.env; echo x >>keys/a'")
    (world.project / "git").unlink()
    assert_untouched(world)


@pytest.mark.parametrize(
    "way", ["echo $THEIRS >.git/objects/info/alternates", "rm -r .git/objects; ln -s $THEIRS .git/objects"]
)
def test_a_forged_index_does_not_fetch_from_a_closed_repository(user, world, tracked, way):
    other = repository(world, world.outside, ["private"])
    blob = on_host(world, "git rev-parse HEAD:private", other).strip()
    on_host(world, f"THEIRS={other}/.git/objects; {way}; git update-index --cacheinfo 100644,{blob},.env")
    done = user.run("cp /bin/cat git; ./git .env")
    assert (done.returncode, done.stdout) == (1, "")


def test_the_users_own_ignore_list_still_applies_and_ours_only_here(user, world, tracked):
    world.write(world.home / ".config/git/ignore", "*.swp")
    script = "touch a.swp; git status -s; cd $TMPDIR; git init -q a; touch a/local.pem; git -C a status -s"
    assert user.runs_quietly(script) == "?? local.pem\n"
    assert user.run('echo x >>"$(git config core.excludesFile)"').returncode == 1


def test_what_an_ignore_file_hides_from_a_subfolder(user, world):
    top = repository(world, world.project.parent, ["keys/a", "project/page", "project/.env"])
    world.write(top / ".agentignore", "keys/\n.env\n")
    world.configure(filesystem={"ignoreFiles": [".agentignore"]})
    done = user.run(f"{LOOK}; git add -A; git diff --cached; ! cat ../keys/a .env 2>/dev/null")
    assert (done.returncode, done.stdout, user.asked) == (0, "", []), done.stderr


def test_a_tracked_symlink_with_a_hidden_name(user, world):
    (world.project / ".env").symlink_to("README")
    repository(world, world.project)
    world.configure(filesystem={"denyRead": [".env"]})
    done = user.run(f"{LOOK}; git add -A; git stash -q; git reset -q --hard; readlink .env || cat .env")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("cat: .env: Permission denied")


def test_a_tracked_ignore_file_does_not_block_a_switch(user, world):
    repository(world, world.project, ["README", ".agentignore"])
    on_host(world, "git switch -qc other; echo more >>.agentignore; git commit -qam B")
    world.configure(filesystem={"ignoreFiles": [".agentignore"]})
    done = user.run(f"{LOOK}; git switch -q main; {LOOK}")
    assert (done.returncode, done.stdout, user.asked) == (0, "", []), done.stderr
    assert (world.project / ".agentignore").read_text() == ".agentignore\nmore\n"


def test_a_hidden_worktree_is_not_pruned(user, world):
    repository(world, world.project)
    on_host(world, "git worktree add -q ~/hidden; git worktree add -q ~/gone; rm -r ~/gone")
    world.configure(filesystem={"denyRead": ["~/hidden"]})
    assert user.run("git worktree prune; git -c gc.worktreePruneExpire=now gc -q").returncode == 0
    assert on_host(world, "ls .git/worktrees; git -C ~/hidden status -s") == "hidden\n"


def test_deny_globs_spare_gits_own_files(user, world):
    repository(world, world.project)
    on_host(world, "git branch secret-fix; git gc -q; git branch old-secret")
    globs = ["*secret*", "*.lock", "logs", "*.pack", "index", "config"]
    world.configure(filesystem={"denyRead": globs, "denyWrite": globs})
    script = """git switch -q old-secret; git commit -q --allow-empty -m B
        git branch new-secret; git gc -q; git branch"""
    assert user.runs_quietly(script).split() == ["main", "new-secret", "*", "old-secret", "secret-fix"]
    assert on_host(world, "git fsck; git log --format=%s") == "B\nFirst\n"
    assert user.run("touch .git/my-secret").returncode == 1


@pytest.mark.parametrize("settings", [{"level": "r"}, {"filesystem": {"allowWrite": []}}])
def test_looking_needs_no_write(user, world, settings):
    repository(world, world.project)
    on_host(world, "touch -d '1 hour ago' README")
    world.configure(**settings)
    assert user.runs_quietly(f"{LOOK}; git log --format=%s; git blame -s README | wc -l") == "First\n1\n"
    assert "index.lock" in user.run("git add README").stderr.partition("[sandgate]")[2]
