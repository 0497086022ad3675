"""The shell does what the rules say, and leaves no trace. All through the real command line."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.bubblewrap import descendants
from tests.support.world import alive, eventually

pytestmark = pytest.mark.native


def test_deny_write_stops_old_and_new_files_with_no_prompt_and_no_placeholder(user, world):
    world.configure(filesystem={"denyWrite": [".env", "*.key"]})
    old = world.write("old.key", "old")
    for target in ("old.key", "new.key", ".env", "deep/.env"):
        done = user.run(f"mkdir -p deep; echo x > {target}")
        assert (done.returncode, user.asked) == (1, [])
        assert "denyWrite has" in done.stderr
    assert old.read_text() == "old"
    assert sorted(path.name for path in world.project.rglob("*")) == ["deep", "old.key"]


@pytest.mark.cold_start
def test_git_status_is_clean_during_a_command_and_after_the_session_is_killed(world):
    def status():
        return subprocess.check_output(
            ["git", "status", "--short", "--ignored"], cwd=world.project, env=world.env
        )

    subprocess.run(["git", "init", "-q", world.project], env=world.env, check=True)
    world.configure(filesystem={"denyWrite": [".env", "*.key", "./missing/deep"], "denyRead": ["./absent"]})
    command = world.start("run", "--", "sh", "-c", "echo ready; read line")
    assert (command.stdout.readline(), status()) == ("ready\n", b"")
    (session,) = world.session_pids()
    helpers = descendants(session)
    os.kill(session, signal.SIGKILL)
    assert command.wait(30) == 125
    eventually(lambda: not any(map(alive, helpers)))
    assert status() == b""
    assert str(world.root) not in Path("/proc/self/mountinfo").read_text()
    assert world.shell("echo again").stdout == "again\n"
    assert len(list(Path(world.locations.session_dir).glob("gate-*"))) == 1


def test_a_write_into_a_hidden_or_ungranted_folder_fails(user, world):
    world.configure(filesystem={"denyRead": ["./hidden"]})
    world.write("hidden/a")
    for target in (world.project / "hidden/new", world.outside / "new", world.home / "new"):
        assert user.run(f"echo x > {target}").returncode == 1
        assert not target.exists()


def test_deny_read_content_never_appears(user, world):
    world.configure(filesystem={"denyRead": [".env"]})
    world.write(".env", "SECRET")
    script = "set +e; cat .env; grep -r SECRET .; rg -uu SEC; find . -exec cat {} +"
    done = user.run(f"{script}; cp .env a; ln .env b; mv .env c; ln -s .env d; cat a b c d")
    assert (done.stdout, user.asked) == ("", [])
    assert f"Refused reading {world.project}/.env. denyRead has .env." in done.stderr


def test_with_nothing_writable_a_write_asks(user, world):
    world.configure(filesystem={"allowWrite": []})
    assert user.run("echo x > new; cat new", "session").stdout == "x\n"
    assert user.asked == [("write", f"{world.project}/new")]


def test_the_projects_config_cannot_be_changed_from_inside(user, world):
    config = world.write(".pi/sandbox.json", "{}")
    for script in (f"echo x > {config}", f"mv {config} x", f"rm {config}", "mv .pi x", "rm -r .pi"):
        assert user.run(script, "session", "session").returncode == 1
        assert config.read_text() == "{}"


def test_check_and_the_shell_agree(world, connect):
    names = ["plain", ".env", "a.key", "vault/a", "vault/open/a", ".envrc", "../sibling/a", "../shared/a"]
    paths = [world.write(os.path.normpath(world.project / name), "x") for name in names]
    paths += [world.write(world.home / name, "x") for name in (".ssh/id", ".bash_history", ".bashrc")]
    paths += [world.write(world.outside / "f", "x"), Path("/etc/passwd")]
    lists = {
        "allowRead": [".", "vault/open", "../shared"],
        "denyRead": [".env", "./vault"],
        "denyWrite": ["*.key"],
    }
    paths.append(world.configure(filesystem=lists))
    agent = connect("agent")
    for action, attempt in (("read", "cat"), ("write", "test -e /dev/null >>")):
        outcomes = {
            path: (
                agent.call("check", action=action, target=str(path))["decision"] == "allow",
                agent.run(f"{attempt} {path}", env=world.env)["status"] == 0,
            )
            for path in paths
        }
        assert set(outcomes.values()) == {(True, True), (False, False)}, outcomes


def test_revoking_reaches_a_running_command_and_what_remains_is_shown(world, connect):
    file = world.write(world.outside / "f", "content")
    panel = connect("panel")
    panel.call("grant", action="read", rule=str(world.outside), scope="session")
    command = world.start("run", "--", "sh", "-c", f"exec 3< {file}; echo ready; read go; cat {file}")
    assert command.stdout.readline() == "ready\n"
    world.sandgate("revoke", "read", world.outside, "--scope", "session", check=True)
    eventually(lambda: f"It still has {file} open." in json.dumps(panel.call("live")))
    print(file=command.stdin, flush=True)
    panel.answer("abort")
    assert (command.communicate(timeout=30)[0], command.returncode) == ("", 1)


@pytest.mark.parametrize("without", ["", "listener"])
def test_a_protected_folder_that_is_a_symlink_is_closed_under_both_names(world, without):
    world.env["SANDGATE_WITHOUT"] = without
    settings = world.write("dotfiles/pi/settings.json", "{}")
    (world.project / ".pi").symlink_to("dotfiles/pi")
    done = world.shell("echo x > .pi/settings.json; echo x > dotfiles/pi/new; rm .pi; echo ran")
    assert (done.stdout, settings.read_text()) == ("ran\n", "{}")
    assert os.listdir(settings.parent) == ["settings.json"]
    assert (world.project / ".pi").is_symlink()
