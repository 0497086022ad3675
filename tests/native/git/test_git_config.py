"""Writes to git's config, pointers and hooks, with the real git in the real sandbox."""

import pytest

from tests.support.git import on_host, repository
from tests.support.world import eventually

pytestmark = pytest.mark.native


@pytest.fixture
def config(world, user):
    return repository(world, world.project) / ".git/config"


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_everyday_commands_never_ask(user, world, backend):
    world.configure(backend=backend)
    user.runs_quietly("""
        git init -q; git config user.email two@example.com; git commit -q --allow-empty -m First
        git init -q --bare server.git; git remote add origin "$PWD/server.git"
        git push -qu origin main main:other; git switch -q --track origin/other
        git branch -m renamed; git switch -q main; git branch -qD renamed; git config pull.rebase true
        git remote add hub git@example.com:a/b.git; git remote rename hub upstream; git remote remove upstream
        git clone -q . copy; mv copy moved; git -C moved status
        cp -a moved again; cmp {moved,again}/.git/config; rm -rf moved again
    """)
    settings = on_host(world, "git config --local --list").split()
    assert {"core.filemode=true", "pull.rebase=true", "branch.main.remote=origin"} <= set(settings)
    assert not [path.name for path in world.project.glob(".git/config?*")]


def test_worktrees_never_ask(user, world, config):
    world.configure(filesystem={"allowWrite": [".", str(world.outside)]})
    user.runs_quietly(f"""
        git worktree add -q one; git -C one commit -q --allow-empty -m Second; git worktree move one moved
        git worktree add -q gone; git worktree remove gone
        git sparse-checkout set docs; git worktree add -q {world.outside}/two
    """)
    assert on_host(world, "git -C moved log -1 --format=%s") == "Second\n"
    assert on_host(world, "git config core.sparseCheckout", world.outside / "two") == "true\n"


def test_submodules_never_ask(user, world, config):
    library = repository(world, world.outside / "library")
    world.configure(filesystem={"allowRead": [".", str(library)]})
    user.runs_quietly(f"""
        git submodule -q add {library} vendor/lib; git commit -qm Add
        git submodule -q deinit vendor/lib; git submodule -q update --init
        git mv vendor/lib lib; git commit -qm Move; git clone -q --recurse-submodules . copy
    """)
    assert (world.project / "lib/.git").read_text() == "gitdir: ../.git/modules/vendor/lib\n"
    assert on_host(world, "git -C lib status -s; git -C copy/lib ls-files") == "README\n"
    assert "symlinks" not in on_host(world, "git -C lib config --local --list")


def test_a_clone_in_a_folder_granted_meanwhile_asks_only_for_the_folder(user, world, config):
    done = user.run(f"touch {world.outside}/first; git clone -q . {world.outside}/copy", "session")
    assert (done.returncode, user.asked) == (0, [("write", f"{world.outside}/first")]), done.stderr


@pytest.mark.parametrize(
    ("script", "file", "line"),
    [
        ("git config core.fsmonitor ./x", ".git/config", "+core.fsmonitor = ./x"),
        ("git config --worktree alias.st '!x'", ".git/config.worktree", "+alias.st = !x"),
        ("git remote add a 'ext::sh -c x'", ".git/config", "+remote.a.url = ext::sh -c x"),
        ("git config --unset safe.key", ".git/config", "-safe.key = 1"),
        ("sed -i '$a [core]pager=x' .git/config", ".git/config", "+core.pager = x"),
    ],
)
def test_any_other_key_asks_once_and_shows_its_value(user, world, config, script, file, line):
    on_host(
        world, "git config safe.key 1; git config extensions.worktreeConfig 1; touch .git/config.worktree"
    )
    path = world.project / file
    before = path.read_text()
    refused = user.run(script, "abort")
    assert (refused.returncode != 0, path.read_text()) == (True, before)
    assert [(request["target"], request["detail"]) for request in user.requests] == [(str(path), line)]
    assert line[1:].split()[0] in refused.stderr

    assert (user.run(script, "once").returncode, len(user.asked)) == (0, 1)
    assert path.read_text() != before
    user.runs_quietly("git config pull.ff only")
    assert (user.run("git config core.editor x").returncode != 0, len(user.asked)) == (True, 1)


def test_a_new_clones_config_is_judged_too(user, world, config):
    user.run("git clone -q -c core.fsmonitor=./x . copy")
    assert [request["detail"] for request in user.requests] == ["+core.fsmonitor = ./x"]
    assert "fsmonitor" not in (world.project / "copy/.git/config").read_text()


def test_a_copy_of_a_repository_is_judged_too(user, world, config):
    on_host(world, "git init -q a; git -C a config core.pager x")
    assert user.run("cp -r a b").returncode == 1
    assert [request["detail"] for request in user.requests] == ["+core.pager = x"]
    assert not (world.project / "b/.git/config").exists()


def test_a_descriptor_or_a_link_does_not_reach_the_installed_file(user, world, config):
    before = config.read_text()
    user.runs_quietly("""
        cp .git/config .git/config.lock; ln .git/config.lock link; exec 3>>.git/config.lock
        mv .git/config.lock .git/config; echo '[core]pager=x' >&3; echo '[core]editor=x' >>link
    """)
    assert config.read_text() == before


def test_what_is_installed_is_what_was_shown(user, world, config):
    user.will_answer(None, "abort")
    lock = world.write(".git/config.lock", "[core]pager=shown\n" + config.read_text())
    command = world.start("run", "--", "mv", lock, config)
    shown = eventually(lambda: user.requests)[0]
    lock.write_text(lock.read_text().replace("shown", "swapped"))
    user.answer(shown, "once")
    assert command.wait(20) == 1
    assert [r["detail"] for r in user.requests] == ["+core.pager = shown", "+core.pager = swapped"]
    assert "pager" not in config.read_text()


def test_a_repository_from_the_temp_folder_is_judged_as_it_arrives(user, world, config):
    user.runs_quietly("""
        git init -q $TMPDIR/a; exec 3>>$TMPDIR/a/.git/config; mv $TMPDIR/a a; echo '[core]pager=x' >&3
        git init -q $TMPDIR/b; git -C $TMPDIR/b config core.pager x
    """)
    assert "pager" not in (world.project / "a/.git/config").read_text()
    assert user.run("mv $TMPDIR/b b").returncode == 1
    assert [request["detail"] for request in user.requests] == ["+core.pager = x"]


@pytest.mark.parametrize(
    "script",
    [
        "echo '[core]pager=x' >>.git/config",
        "ln -s ../README .git/config.lock; mv .git/config.lock .git/config",
        "ln .git/config second-name",
        "chmod 666 .git/config",
        "echo x >.git/config.sandgate-new",
        "mkdir a; echo 'gitdir: ../planted' >a/.git",
        "mkdir a; echo 'gitdir: ../planted' >a/x; mv a/x a/.git",
        "git init -q --separate-git-dir planted a",
        "git config core.worktree ~",
        "git -C .pi/package config pull.rebase true",
        "git remote add origin https://example.com/a; git remote set-url origin $PWD/planted",
    ],
)
def test_these_still_ask(user, world, config, script):
    repository(world, world.project / ".pi/package")
    assert (user.run(script).returncode != 0, len(user.asked)) == (True, 1)


def test_a_harmless_change_obeys_every_other_rule(user, world, config):
    world.configure(filesystem={"denyWrite": [".git/config"]})
    assert (user.run("git config pull.rebase true").returncode != 0, user.asked) == (True, [])
    world.configure(approvalPolicy="never")
    user.runs_quietly("git config pull.rebase true")


@pytest.mark.parametrize(("answer", "written"), [("session", 18), ("abort", 0)])
def test_eighteen_hooks_ask_once(user, world, config, answer, written):
    user.run("for n in $(seq 18); do echo true >.git/hooks/h$n && chmod +x .git/hooks/h$n; done", answer)
    assert [request["rule"] for request in user.requests] == [f"{world.project}/.git/hooks"]
    assert len(list(world.project.glob(".git/hooks/h*"))) == written
