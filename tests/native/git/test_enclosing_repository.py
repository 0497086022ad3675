"""A project that is only a part of its repository."""

import pytest

from tests.support.git import on_host, repository

pytestmark = pytest.mark.native

WORK = (
    "git status -s; echo more >>page; git commit -qam Second; git switch -qc topic; git config pull.ff only"
)


@pytest.fixture
def top(world, user):
    return repository(world, world.project.parent, ["README", ".gitignore", "docs/guide", "project/page"])


def test_from_a_subfolder_git_works_and_the_rest_is_readable(user, world, top):
    assert (
        user.runs_quietly(f"{WORK}; git diff; cat ../docs/guide; ls ..")
        == "docs/guide\nREADME\ndocs\nproject\n"
    )
    assert on_host(world, "git log -1 --name-only --format=%s; git status -s") == "Second\n\nproject/page\n"


@pytest.mark.parametrize("name", ["README", ".git/config", ".git/hooks/pre-commit"])
def test_from_a_subfolder_other_writes_ask(user, world, top, name):
    assert (user.run(f"echo x >>../{name}").returncode, user.asked) == (1, [("write", f"{top}/{name}")])


def test_from_a_subfolder_a_switch_that_writes_above_asks_once(user, world, top):
    on_host(world, "git switch -qc b; echo 2 >README; echo 2 >docs/guide; git commit -qam B", top)
    done = user.run("git switch -q main; git status -s", "session")
    assert (done.returncode, done.stdout, len(user.asked)) == (0, "", 1)


def test_what_the_top_hides_stays_hidden_from_a_subfolder(user, world, top):
    world.write(top / ".pi/sandbox.json", '{"filesystem": {"denyRead": ["docs"]}}')
    assert (user.run("cat ../docs/guide").returncode, user.asked) == (1, [])


def test_in_a_linked_worktree_the_main_one_stays_closed(user, world):
    main = repository(world, world.home / "main", ["page"])
    on_host(world, f"git worktree add -q {world.project}", main)
    user.runs_quietly(WORK)
    assert (user.run(f"cat {main}/page").returncode, user.asked) == (1, [("read", f"{main}/page")])


def test_in_a_worktree_of_a_bare_repository_config_and_hooks_are_protected(user, world):
    bare = world.home / "bare.git"
    on_host(world, f"git clone -q --bare {repository(world, world.outside, ['page'])} {bare}")
    on_host(world, f"git worktree add -q {world.project}", bare)
    user.runs_quietly(f"{WORK}; git worktree add -q inner")
    for script in ("git config core.pager x", f"touch {bare}/hooks/pre-commit"):
        assert (user.run(script).returncode != 0, len(user.asked)) == (True, 1)


def test_in_a_submodule(user, world):
    library = repository(world, world.outside, ["page"])
    world.project.rmdir()
    top = repository(world, world.project.parent)
    on_host(world, f"git submodule -q add {library} project", top)
    user.runs_quietly(WORK)
    assert (user.run("git config core.pager x").returncode != 0, len(user.asked)) == (True, 1)
    assert (user.run("cat ../.git/config").returncode, user.asked) == (1, [("read", f"{top}/.git/config")])


@pytest.mark.parametrize("place", ["home", "root"])
def test_a_repository_at_or_above_the_home_folder_opens_nothing(user, world, place):
    folder = getattr(world, place)
    on_host(world, "git init -q; echo private >notes", folder)
    for name in ("notes", ".git/HEAD"):
        assert (user.run(f"cat {folder}/{name}").returncode, len(user.asked)) == (1, 1)


@pytest.mark.parametrize(
    "forgery",
    [
        "echo gitdir: $OTHER/.git >.git",
        "ln -s $OTHER/.git .git",
        "git -C $OTHER worktree add -q ~/theirs; cp ~/theirs/.git .git",
        "git init -q; git config core.worktree $OTHER",
        "git init -q; echo $OTHER/.git >.git/commondir; echo $PWD/.git >.git/gitdir",
    ],
)
def test_a_forged_pointer_opens_nothing(user, world, forgery):
    other = repository(world, world.outside)
    on_host(world, f"OTHER={other}; {forgery}")
    done = user.run(f"cat {other}/README || cat {other}/.git/HEAD || touch {other}/.git/x")
    assert (done.returncode, done.stdout, len(user.asked)) == (1, "", 3)
