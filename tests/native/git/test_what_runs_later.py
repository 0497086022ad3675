"""Hooks that move during a session, and the one prompt for a batch of protected files."""

import os
import shutil
import sys

import pytest

from tests.support.git import on_host, repository
from tests.support.world import eventually

pytestmark = pytest.mark.native

TRACKED = (".claude/skills/a/SKILL.md", ".husky/pre-commit", ".pi/prompts/a.md", "lefthook.yml", "z")


@pytest.fixture
def project(world, user):
    return repository(world, world.project)


@pytest.fixture
def branches(world, user):
    repository(world, world.project, TRACKED)
    on_host(
        world,
        f"""git switch -qc other; for f in {" ".join(TRACKED)}; do echo more >> $f; done
        mkdir -p .opencode/plugin; touch .opencode/plugin/a.js; git add -A; git commit -qm More
        git switch -q main""",
    )


def test_a_hooks_path_set_on_the_host_is_followed(user, world, project):
    user.runs_quietly("mkdir hooks; touch hooks/early")
    on_host(world, "git config include.path ../shared; git config -f shared core.hooksPath hooks")
    user.run("touch hooks/pre-commit")
    assert user.asked == [("write", f"{project}/hooks/pre-commit")]
    assert user.run("echo >> shared").returncode
    on_host(world, "git config --unset include.path")
    user.runs_quietly("touch hooks/pre-commit shared")


def test_a_running_command_meets_the_new_hooks_path(user, world, project):
    user.will_answer()
    script = "mkdir hooks; for n in $(seq 40); do : > hooks/$n; done; echo; read _; echo x > hooks/pre-commit"
    running = world.start("run", "--", "sh", "-c", script)
    running.stdout.readline()
    on_host(world, "git config core.hooksPath hooks; sleep 0.02")
    running.communicate("\n")
    assert user.asked == [("write", f"{project}/hooks/pre-commit")]
    assert not (project / "hooks/pre-commit").exists()


def test_allowing_a_hooks_path_does_not_allow_the_hooks(user, project):
    user.run("mkdir hooks; git config core.hooksPath hooks; echo x > hooks/pre-commit", "once")
    assert [target for _, target in user.asked] == [f"{project}/.git/config", f"{project}/hooks/pre-commit"]
    assert not (project / "hooks/pre-commit").exists()


def test_uv_marks_a_cache_in_the_project_without_asking(user, project):
    shutil.copy(f"{sys.prefix}/bin/uv", project)
    user.runs_quietly(
        "for _ in 1 2; do ./uv venv -q --clear --cache-dir cache --python /usr/bin/python3; done"
    )
    assert [marker.read_bytes() for marker in project.glob("cache/*/.git")] == [b""]


def test_a_program_called_uv_gets_no_text_into_a_git_file(user, project):
    shutil.copy("/bin/sh", project / "uv")
    user.runs_quietly("mkdir a; ./uv -c 'echo gitdir: ../mine > a/.git; echo gitdir: ../mine >> a/.git'")
    assert user.run("ln a/.git link; echo gitdir: ../mine > link").returncode
    assert user.run("echo gitdir: ../mine > a/.git").returncode
    assert (project / "a/.git").read_bytes() == b""


@pytest.mark.parametrize("answer", ["once", "session", "abort"])
def test_a_batch_of_writes_is_one_prompt(user, project, answer):
    names = ["lefthook.yml", "opencode.json", ".pre-commit-config.yaml", ".mcp.json"]
    user.run(f"touch {names[0]} & touch {names[1]} & wait; touch {names[2]} {names[3]} .env", answer)
    assert len(user.asked) == 1
    assert "also covers" in user.requests[0]["reason"]
    assert {(project / name).exists() for name in names} == {answer != "abort"}
    assert (project / ".env").exists()


def test_a_batch_opens_nothing_else(user, world, project):
    world.configure(filesystem={"allowWrite": ["~"]})
    others = [project / ".git/hooks/pre-commit", project / ".pi", world.home / ".bashrc"]
    user.run(f"touch lefthook.yml {' '.join(map(str, others))}", "once")
    assert len(user.asked) == 4
    assert not any(map(os.path.exists, others))
    user.run("touch opencode.json")
    assert len(user.asked) == 1


def test_a_moved_folder_cannot_carry_a_hook_in_on_a_batch(user, project):
    script = "cd node_modules; mkdir -p a/.git/hooks; touch a/{.envrc,lefthook.yml,.git/hooks/x}; mv a ../a"
    user.run(f"mkdir node_modules; touch opencode.json; {script}", "once")
    assert user.asked[1][1].endswith("a/.git/hooks/x")
    assert not (project / "a").exists()


def test_a_grant_covers_the_whole_folder_of_skills(user, project):
    user.run("mkdir -p .claude/skills/a", "session")
    user.runs_quietly("mkdir .claude/skills/b; touch .claude/skills/{a,b}/SKILL.md")


@pytest.mark.parametrize(
    "script",
    [
        "git switch -q other",
        "git merge -q other",
        "git clone -q -b other . copy; cd copy",
        "git restore -s other .; git stash -qu; git stash pop -q >/dev/null; git add -A; git commit -qm Same",
    ],
)
def test_git_asks_once_and_finishes(user, branches, script):
    done = user.run(f"{script}; git status -s; cat .husky/pre-commit", "once")
    assert (done.stdout, len(user.asked)) == (".husky/pre-commit\nmore\n", 1), done.stderr
    assert not done.stderr


def test_a_refused_switch_finishes_and_leaves_those_files(user, world, branches):
    done = user.run("git switch -q other")
    assert (done.returncode, len(user.asked)) == (0, 1), done.stderr
    assert ".husky/pre-commit" in done.stderr
    assert on_host(world, "git branch --show-current; cat z lefthook.yml") == "other\nz\nmore\nlefthook.yml\n"
    assert not (world.project / ".opencode/plugin/a.js").exists()


def test_a_command_that_is_stopped_takes_its_prompt_along(user, world, branches):
    user.will_answer(None)
    running = world.start("run", "--", "git", "switch", "other")
    eventually(lambda: user.asked)
    running.terminate()
    running.communicate()
    eventually(lambda: not world.status()["prompts"])
