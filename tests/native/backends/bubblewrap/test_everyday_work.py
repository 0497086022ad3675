"""Ordinary work does not ask, and what does ask, asks once. All through the real command line."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.support.processes import mentioning
from tests.support.world import TOOLS, eventually

pytestmark = pytest.mark.native

GIT_WORK = """
    echo one > a; git add -A; git commit -qm First; echo two > b; git status --short
    git stash -uq; git status --short; git log -1 --format=%an
"""


def git(world, *words, cwd=None):
    run = subprocess.run(
        ["git", *words], cwd=cwd or world.project, env=world.env, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_a_command_waits_at_each_access_and_is_never_rerun(user, world):
    out = world.outside
    world.write(out / "f", "content\n")
    done = user.run(f"echo once >> log; cat {out}/f; echo x > {out}/g", "session", "session")
    assert (done.returncode, done.stdout, done.stderr) == (0, "content\n", "")
    assert user.asked == [("read", f"{out}/f"), ("write", f"{out}/g")]
    assert ((world.project / "log").read_text(), (out / "g").read_text()) == ("once\n", "x\n")


def test_creating_renaming_and_deleting_are_held_for_a_program_that_swallows_errors(user, world):
    for number, change in enumerate(("mkdir new", "mv old new", "rm old")):
        folder = world.write(world.outside / str(number) / "old").parent
        user.run(f"cd {folder}; {change} 2>/dev/null || true", "session")
        assert [action for action, _ in user.asked] == ["write"]
        assert sorted(os.listdir(folder)) == (["new", "old"], ["new"], [])[number]


def test_an_abort_or_a_timeout_is_permission_denied_and_the_footer_says_why(user, world):
    file = world.write(world.outside / "f", "content")
    aborted = user.run(f"cat {file}", "abort")
    world.configure(permissionPromptTimeoutSeconds=1)
    timed_out = user.run(f"echo x > {file}", None)
    for done, verb in ((aborted, "reading"), (timed_out, "writing")):
        assert (done.returncode, done.stdout) == (1, "")
        assert "Permission denied" in done.stderr
        assert f"[sandgate] Refused {verb} {file}." in done.stderr
    assert file.read_text() == "content"


def test_waiting_for_the_user_does_not_count_against_the_timeout(user, world):
    user.runs_quietly("true")
    user.will_answer(None)
    command = world.start("run", "--timeout", "3", "--", "cat", world.write(world.outside / "f", "content"))
    (request,) = eventually(lambda: user.requests)
    time.sleep(3.5)  # the passing of time is what is tested
    user.answer(request, "session")
    assert (command.communicate(timeout=30)[0], command.returncode) == ("content", 0)


def test_git_works_under_the_users_identity(user, world):
    git(world, "init", "-q")
    assert user.runs_quietly(GIT_WORK) == "?? b\nSome One\n"


def test_git_works_in_a_linked_worktree(user, world):
    main = world.home / "work" / "main"
    git(world, "init", "-q", main)
    git(world, "commit", "-q", "--allow-empty", "-m", "Start", cwd=main)
    git(world, "worktree", "add", "-q", world.project, cwd=main)
    assert user.runs_quietly(GIT_WORK) == "?? b\nSome One\n"
    assert git(world, "log", "--format=%s", "project", cwd=main) == "First\nStart\n"


@pytest.mark.parametrize(
    ("script", "file"),
    [
        ("git config core.pager less", ".git/config"),
        ("echo true > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("echo true > vendor/lib/.git/hooks/pre-push", "vendor/lib/.git/hooks/pre-push"),
    ],
)
def test_a_protected_path_asks_once_and_says_why(user, world, script, file):
    git(world, "init", "-q")
    git(world, "init", "-q", "vendor/lib")
    refused = user.run(script, "abort")
    assert (refused.returncode != 0, len(user.asked)) == (True, 1)
    assert "It is protected: git runs" in refused.stderr
    granted = user.run(script, "session")
    assert (granted.returncode, user.asked) == (0, [("write", f"{world.project}/{file}")])


def test_a_venv_runs_pytest_and_multiprocessing(user, world):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.project / ".venv"], check=True)
    (packages,) = world.project.glob(".venv/lib/python*/site-packages")
    (packages / "tools.pth").write_text(os.path.dirname(pytest.__path__[0]))
    world.configure(filesystem={"allowRead": [".", sys.prefix]})
    world.write(world.project.parent / "setup.cfg", "[unrelated]\n")
    world.write(
        "test_it.py",
        "import multiprocessing\n"
        "def test_it(tmp_path):\n"
        "    with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:\n"
        "        assert pool.map(len, [manager.list('ab')]) == [2]\n",
    )
    assert "1 passed" in user.runs_quietly("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/bin/python -m pytest -q")


def test_an_npm_script_uses_exec_sync(user, world):
    # The preset finds Node by these variables, wherever the tests' copy is.
    world.env["NVM_DIR"] = str(TOOLS.parent)
    world.env["VOLTA_HOME"] = str((TOOLS / "node").resolve().parents[1])
    world.write(world.home / ".npmrc", "//example.com/:_authToken=dummy\n")
    world.write("build.js", "console.log(require('child_process').execSync('echo built').toString())")
    world.write("package.json", json.dumps({"scripts": {"build": "node build.js"}}))
    assert "built\n" in user.runs_quietly("npm run build")


def test_gcc_mktemp_and_a_large_heredoc(user, world):
    world.write("main.c", '#include <stdio.h>\nint main(void) { puts("compiled"); }\n')
    world.write("script", "wc -c <<END\n" + "x" * 299_999 + "\nEND\n")
    output = user.runs_quietly("gcc -o main main.c; ./main; bash script; dirname $(mktemp); bash -lc true")
    assert output.split() == ["compiled", "300000", world.locations.private_temp]


@pytest.mark.cold_start
def test_credentials_are_withheld(user, world):
    world.env |= {"SERVICE_API_KEY": "dummy", "PLAIN": "kept"}
    assert user.runs_quietly("echo ${SERVICE_API_KEY-withheld} $PLAIN") == "withheld kept\n"


def test_a_tools_cache_asks_once_for_its_folder(user, world):
    script = "a=~/.cache/tool/a; mkdir -p $a; for i in 1 2 3; do echo $i > $a/$i; done; cat $a/*"
    assert user.run(script, "session").stdout == "1\n2\n3\n"
    assert [request["rule"] for request in user.requests] == [f"{world.home}/.cache/tool"]


def test_twenty_files_of_a_sibling_repository_ask_once(user, world):
    sibling = world.project.parent / "sibling"
    git(world, "init", "-q", sibling)
    files = [world.write(sibling / f"src/part{number}/file", "x") for number in range(20)]
    assert user.run(f"cat {' '.join(map(str, files))}", "session").stdout == "x" * 20
    assert [request["rule"] for request in user.requests] == [str(sibling)]


def test_the_agents_own_docs_can_be_read_but_not_written(world, connect):
    page = world.write(world.outside / "docs" / "page.md", "manual")
    agent = connect("agent", agent_paths=[str(page.parent)])
    done = agent.run(f"cat {page}; echo x > {page}", env=world.env)
    assert (done["stdout"], done["status"], page.read_text()) == ("manual", 1, "manual")


def test_a_background_job_returns_at_once_shows_and_ends_with_the_session(user, world, connect, marker):
    assert user.runs_quietly(f"sleep {marker} & echo done") == "done\n"
    assert marker in json.dumps(connect("cli").call("live")["commands"])
    assert mentioning(marker)
    world.sandgate("stop", check=True)
    assert mentioning(marker) == []


def test_nothing_survives_a_timeout(world, marker):
    script = f"setsid sleep {marker} & (trap '' TERM; sleep {marker}) & wait"
    assert world.shell(script, "--timeout", "1").returncode == 124
    assert mentioning(marker) == []


def test_nothing_survives_an_abort_of_a_held_command(world, connect, marker):
    agent = connect("agent", can_prompt=True)
    request = agent.begin(f"setsid sleep {marker} & cat {world.write(world.outside / 'f')}", env=world.env)
    agent.prompt()
    agent.call("cancel", request=request)
    assert agent.result(request)["aborted"]
    agent.event("prompt_closed")
    assert mentioning(marker) == []
