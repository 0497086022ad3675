"""git over HTTPS with the user's own helper, and the prompt for a push."""

import os
from pathlib import Path

import pytest

from tests.support.answering import Answerer
from tests.support.forge import BASIC, DUMP, TOKEN, USER, allow_credentials, assert_absent
from tests.support.git import on_host
from tests.support.logins import asked, store_git_login

pytestmark = pytest.mark.native

REMOTE = "example.com/team/app"


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_from_nothing_to_a_push(world, forge, backend):
    store_git_login(world, forge, backend=backend)
    stored = (world.home / ".git-credentials").read_text()
    with Answerer(world, allow_credentials) as user:
        fill = "printf 'url=https://example.com\\n' | git credential fill"
        result = world.shell(f"git push -u origin main && {fill}")
        assert forge.branches() == ["main"], result.stderr
        prompts = user.take()
        assert [(it["action"], it["target"]) for it in prompts] == [
            ("credential", "git:example.com"),
            ("push", f"{REMOTE} create:main"),
        ]
        again = world.shell("git fetch && git commit -qm More --allow-empty && git push && git ls-remote")
        assert (again.returncode, asked(user)) == (0, [])
        found = world.shell(f"git fetch; {DUMP}", errors="replace")
    assert set(forge.logins) == {None, BASIC}
    assert "password=sandgate" in result.stdout
    assert_absent(result, again, found, prompts, Path(world.locations.audit_log).read_text())
    assert (world.home / ".git-credentials").read_text() == stored


@pytest.mark.parametrize(
    ("backend", "without", "scheme"),
    [
        ("bubblewrap", "", "https"),
        ("bubblewrap", "", "http"),
        ("bubblewrap", "fuse,listener", "https"),
        ("landlock", "", "https"),
    ],
)
def test_a_server_on_loopback(world, forge, plain_forge, backend, without, scheme):
    world.env["SANDGATE_WITHOUT"] = without
    forge = forge if scheme == "https" else plain_forge
    store_git_login(world, forge, forge.url, backend=backend)
    with Answerer(world, lambda _: "once") as user:
        result = world.shell("git push origin main")
        assert [action for action, _ in asked(user)] == ["credential", "push"], result.stderr
    assert forge.branches() == ["main"]


def test_a_push_shows_each_ref_and_a_refused_one_changes_nothing(world, forge):
    store_git_login(world, forge, allowedCredentials=["git:example.com"])
    on_host(world, f"git push -q {forge.root}/team/app.git main main:old; git commit -qm Two --allow-empty")
    before = forge.git("for-each-ref")
    with Answerer(world, lambda _: "abort") as user:
        result = world.shell("git tag v1; git push origin main main:topic/a :old v1")
        (prompt,) = user.take()
    assert sorted(line.split()[:2] for line in prompt["detail"].splitlines()) == [
        ["create", "refs/tags/v1"],
        ["create", "topic/a"],
        ["delete", "old"],
        ["update", "main"],
    ]
    assert f"Refused pushing to {REMOTE}" in result.stderr
    assert (result.returncode, result.stderr.count("[remote rejected]")) == (1, 4)
    assert forge.git("for-each-ref") == before


def test_a_saved_pattern_covers_its_branches_and_no_deletion(world, forge, connect):
    store_git_login(world, forge, allowedCredentials=["git:example.com"])
    # The server closes its end while the prompt waits, and the pack is too large for one request.
    forge.hangs_up = True
    (world.project / "large").write_bytes(os.urandom(3 << 20))
    on_host(world, "git add large; git commit -qm Large")
    panel = connect("panel")
    run = panel.begin("git push origin main:topic/a && git push origin main:topic/b", env=world.env)
    assert f"{REMOTE} topic/*" in panel.answer("project", f"{REMOTE} topic/*")["steps"]
    assert panel.result(run)["status"] == 0
    for refs in ("main", ":topic/a"):
        run = panel.begin(f"git push origin {refs}", env=world.env)
        panel.answer("abort")
        assert panel.result(run)["status"] != 0
    assert forge.branches() == ["topic/a", "topic/b"]


def test_a_public_repository_needs_no_prompt_and_a_refusal_runs_no_helper(world, forge):
    ran = world.outside / "ran"
    store_git_login(world, forge, helper=f"!touch {ran}")
    forge.create("public.git")
    with Answerer(world, lambda _: "abort") as user:
        assert world.shell("git ls-remote https://example.com/public.git").returncode == 0
        assert asked(user) == []
        assert "Refused the credential git:example.com" in world.shell("git fetch").stderr
    assert not ran.exists()


def test_no_helper_that_the_project_or_a_command_chose_runs_outside(world, forge):
    ran = world.outside / "ran"
    store_git_login(world, forge, helper="mine", allowedCredentials=["git:example.com"])
    for folder, body in (
        (world.project / "bin", f"touch {ran}"),
        (world.outside, 'git credential-store "$@"'),
    ):
        world.write(folder / "git-credential-mine", f"#!/bin/sh\n{body}\n").chmod(0o755)
    world.env["PATH"] = f"{world.project}/bin:{world.outside}:{world.env['PATH']}"
    on_host(world, f"git config credential.helper '!touch {ran}'")
    assert world.shell(f"git -c credential.helper='!touch {ran}' fetch").returncode == 0
    assert BASIC in forge.logins
    world.write(
        world.home / ".gitconfig", f"[credential]\nhelper = {world.project}/bin/git-credential-mine\n"
    )
    assert "was not run, since commands can change" in world.shell("git fetch").stderr
    assert not ran.exists()


def test_a_command_can_neither_erase_the_login_nor_use_it_for_the_api(world, forge):
    store_git_login(world, forge, allowedCredentials=["git:example.com"])
    script = """
        eval "$(echo url=https://example.com | git credential fill)"
        echo url=https://example.com | git credential reject
        cp "$(command -v curl)" git-curl
        ./git-curl -sS --capath "$GIT_SSL_CAPATH" -u "$username:$password" https://example.com/echo; false"""
    assert "only with git's own requests" in world.shell(script).stderr
    assert forge.logins == [None]
    assert TOKEN in (world.home / ".git-credentials").read_text()


def test_a_helper_that_a_conditional_include_names_is_used(world, forge):
    store_git_login(world, forge, allowedCredentials=["git:example.com"])
    world.write(world.home / ".gitconfig-work", '[credential "https://example.com"]\nhelper = store\n')
    world.write(world.home / ".gitconfig", '[includeIf "gitdir:~/work/"]\npath = ~/.gitconfig-work\n')
    assert world.shell("git fetch").returncode == 0
    world.write(world.home / ".git-credentials", "")
    assert "helper has no login for example.com" in world.shell("git fetch").stderr


def test_a_push_with_a_masked_token_asks_too(world, forge):
    entry = {"name": "GH_TOKEN", "mode": "mask", "injectHosts": ["example.com"]}
    store_git_login(world, forge, helper="", credentials={"envVars": [entry]})
    with Answerer(world, lambda _: "once") as user:
        world.shell(f'git push "https://{USER}:$GH_TOKEN@{REMOTE}.git" main', env={"GH_TOKEN": TOKEN})
        assert asked(user) == [("push", f"{REMOTE} create:main")]
    assert forge.branches() == ["main"]


def test_a_client_of_the_first_release_can_answer(world, forge, connect):
    store_git_login(world, forge)
    panel = connect("panel", actions=[])
    run = panel.begin("git push origin main", env=world.env)
    prompts = [panel.answer("session"), panel.answer("session")]
    assert panel.result(run)["status"] == 0
    assert [prompt["action"] for prompt in prompts] == ["connect", "connect"]
    assert prompts[1]["reason"] == f"This push to {REMOTE} creates main."
    assert not {rule["action"] for rule in panel.call("status")["rules"]} & {"credential", "push"}


def test_a_store_that_commands_may_read_is_used_as_it_is(world, forge):
    store_git_login(world, forge, filesystem={"allowRead": [".", "~/.git-credentials"]})
    result = world.shell("git push origin main")
    assert forge.branches() == ["main"], result.stderr
