"""Real git changes a project's config in the real sandbox, and nothing loosens until the user accepts it."""

import json
import subprocess

import pytest

from tests.support.panel import open_agent, open_panel
from tests.support.world import eventually

CONFIG = ".pi/sandbox.json"
DENYING = {"filesystem": {"denyRead": ["secret"]}}


def git(world, script):
    """On the host."""
    subprocess.run(["sh", "-ec", script], cwd=world.project, env=world.env, check=True, capture_output=True)


@pytest.fixture(autouse=True)
def repository(world):
    world.write(world.home / ".gitconfig", "[user]\nname = A\nemail = a@example.com\n")
    world.write("secret", "hidden\n")
    world.write(".gitignore", "secret\n")
    world.write(world.outside / "note", "outside\n")
    git(world, "git init -qb main; git add .; git commit -qm first")


def commit(world, content, name=CONFIG, branch=None):
    git(world, f"git switch -qc {branch}" if branch else "true")
    world.write(name, json.dumps(content) + "\n")
    git(world, f"git add .pi; git commit -qm config; {'git switch -q main' if branch else ''}")


def succeeds(client, script):
    """With nobody to ask, a prompt would be a refusal."""
    done = client.run(f"set -e; {script}")
    assert (done["status"], done["stderr"]) == (0, ""), done
    return done


def waiting(client):
    return (client.call("status")["untrusted"] or {"changes": []})["changes"]


def accept(client):
    client.call("trust", digest=client.call("status")["untrusted"]["digest"])


def reads(client, path):
    return client.run(f"cat {path}")["status"] == 0


def restart(world, connect):
    assert world.sandgate("stop").returncode == 0
    eventually(lambda: not world.session_pids())
    return connect("library")


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_a_project_grant_survives_a_stash_with_nothing_to_answer(world, connect, backend):
    world.configure(backend=backend)
    agent, note = connect("library"), world.outside / "note"
    agent.call("grant", action="read", rule=str(note), scope="project")
    assert succeeds(agent, "git stash -qu; test ! -e .pi")["footer"] == ""
    assert (reads(agent, note), waiting(agent)) == (False, [])
    agent = restart(world, connect)
    succeeds(agent, "git stash pop -q")
    assert (reads(agent, note), waiting(agent)) == (True, [])


@pytest.mark.parametrize(
    "script",
    [
        "git switch -q --detach HEAD~",
        "git merge -q looser",
        "git reset -q --hard looser",
        "git rm -q .pi/sandbox.json",
        "git rm -q --cached .pi/sandbox.json; git clean -qfd",
        "git mv .pi/sandbox.json moved",
    ],
)
def test_a_deny_entry_that_git_takes_away_holds_until_that_is_accepted(world, connect, script):
    commit(world, DENYING)
    commit(world, {}, branch="looser")
    agent = connect("library")
    done = succeeds(agent, f"{script}; ! grep -qs secret {CONFIG}; ! cat secret 2>/dev/null")
    assert "`sandgate trust` shows it" in done["footer"]
    assert (reads(agent, "secret"), waiting(agent)) == (False, ['Drop "secret" from filesystem.denyRead'])
    accept(agent)
    assert (reads(agent, "secret"), waiting(agent)) == (True, [])


def test_neither_an_open_panel_nor_a_restart_accepts_a_merge(world, connect):
    note = world.outside / "note"
    commit(world, DENYING)
    commit(world, {"filesystem": {"allowRead": [".", str(note)], "denyWrite": ["new"]}}, branch="looser")
    panel = connect("panel")
    succeeds(panel, "git merge -q looser")
    changes = [f'Read "{note}" (filesystem.allowRead)', 'Drop "secret" from filesystem.denyRead']
    assert waiting(panel) == changes
    agent = restart(world, connect)
    assert waiting(agent) == changes
    assert [agent.run(line)["status"] for line in (f"cat {note}", "cat secret", "touch new")] == [1, 1, 1]
    shown = world.sandgate("trust", "--yes").stdout
    assert '+ Read "' in shown and '- Drop "secret"' in shown
    assert reads(agent, note) and reads(agent, "secret")


async def test_the_panel_shows_one_diff_and_withdraws_it_when_git_undoes_the_change(world):
    commit(world, DENYING)
    commit(world, {"passEnv": ["TOKEN"]}, branch="looser")
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await agent.call("run", shell="git switch -q looser")
        await panel.sees("Trust this project?", '+ Pass the variable "TOKEN"', '- Drop "secret"')
        await agent.call("run", shell="git switch -q main")
        await panel.loses("Trust this project?")
        await agent.call("run", shell="git rm -q .pi/sandbox.json")
        await panel.sees("Trust this project?", "accept 1 change")
        await panel.click("accept 1 change")
        await panel.sees("❯ t Trust")
        await panel.press("enter")
        await panel.loses("This project wants")
        await panel.until(lambda: panel.context.link.status.untrusted is None)
        assert (await agent.call("run", shell="cat secret"))["status"] == 0


def test_a_merge_on_the_host_waits_though_the_panel_is_open(world, connect):
    commit(world, {"enabled": False}, branch="looser")
    panel = connect("panel")
    git(world, "git merge -q looser")
    assert waiting(panel) == ["Set enabled to false, which switches the sandbox off"]
    assert panel.call("status")["state"] == "on"


def test_a_conflict_in_the_config_can_be_aborted(world, connect):
    commit(world, {"statusLine": False}, branch="other")
    commit(world, DENYING)
    agent = connect("library")
    assert "CONFLICT" in agent.run("git merge other")["stdout"]
    assert not reads(agent, "secret")
    succeeds(agent, "git merge --abort")
    assert (agent.call("status")["problem"], waiting(agent)) == (None, [])


@pytest.mark.parametrize("name", [".pi/permissions.json", ".pi/extensions/pi-playpen/config.jsonc"])
def test_git_makes_and_removes_the_other_tools_files_too(world, connect, name):
    commit(world, {}, name, branch="other")
    script = f"git switch -q other; test -f {name}; git switch -q main; test ! -e .pi"
    succeeds(connect("library"), script)


def test_git_cannot_bring_back_a_grant_that_the_user_deleted(world, connect):
    agent, note = connect("library"), world.outside / "note"
    agent.call("grant", action="read", rule=str(note), scope="project")
    git(world, "git add .pi; git commit -qm grant")
    world.write(CONFIG, "{}")
    succeeds(agent, f"git checkout -q {CONFIG}")
    assert (reads(agent, note), len(waiting(agent))) == (False, 1)


def test_the_config_of_a_subfolder_that_never_had_a_session_is_kept_too(world, connect):
    world.write(f"sub/{CONFIG}", json.dumps(DENYING))
    succeeds(connect("library"), "git clean -qfd; test ! -e sub; mkdir sub")
    assert (
        "denyRead has secret" in world.sandgate("check", "read", "secret", cwd=world.project / "sub").stdout
    )


def test_from_a_subfolder_a_switch_does_not_ask_and_the_tops_deny_entry_holds(world, connect):
    world.write("sub/secret")
    world.write("sub/kept")
    git(world, "git add sub; git commit -qm sub")
    commit(world, DENYING)
    commit(world, {}, branch="looser")
    world.project /= "sub"
    agent = connect("library")
    succeeds(agent, "git switch -q --detach HEAD~; test ! -e ../.pi; git switch -q looser")
    assert agent.run("git config -f ../.pi/other a.b c || touch ../.pi/sandbox.json")["status"] == 1
    assert (world.project.parent / CONFIG).read_text() == "{}\n"
    assert (reads(agent, "secret"), waiting(agent)) == (False, ['Drop "secret" from filesystem.denyRead'])


def test_a_clone_and_a_new_worktree_bring_the_config_along(world, connect):
    commit(world, DENYING)
    script = (
        f"git clone -q . a; git worktree add -q b; test -f a/{CONFIG} -a -f b/{CONFIG}; git worktree remove b"
    )
    succeeds(connect("library"), script)


def test_the_rest_of_the_folder_stays_closed_to_git_and_the_config_to_other_programs(world, connect):
    commit(world, DENYING)
    commit(world, {}, ".pi/settings.json", branch="settings")
    git(world, f"git switch -qc link; ln -sf ../other {CONFIG}; git commit -qam link; git switch -q main")
    world.write("ready/extensions/run.js")
    git(world, "git add ready")
    agent = connect("library")
    assert "only git may change it" in agent.run(f"echo '{{}}' > {CONFIG}")["footer"]
    agent.run(f"git checkout settings .pi/settings.json; git checkout link {CONFIG}")
    agent.run("git mv ready/extensions .pi/extensions")
    assert list((world.project / ".pi").iterdir()) == []
    assert not reads(agent, "secret")


def test_worktrees_share_project_grants(world, connect):
    linked, note, other = world.home / "work/linked", world.outside / "note", world.write(world.outside / "b")
    git(world, f"git worktree add -q {linked}")
    connect("library").call("grant", action="read", rule=str(note), scope="project")
    main, world.project = world.project, linked
    panel = connect("panel")
    request = panel.begin(f"cat {note} {other}")
    prompt = panel.answer("project", str(other))
    assert (prompt["target"], prompt["project_file"]) == (str(other), str(main / CONFIG))
    assert panel.result(request)["status"] == 0
    assert not (linked / ".pi").exists()
    world.project = main
    assert reads(connect("library"), other)
