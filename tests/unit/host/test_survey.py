import os
import subprocess

import pytest

import sandbox_core
import sandgate_app
from sandbox_core.host.environment import command_environment
from sandbox_core.host.git_repository import find_repository
from sandbox_core.host.links import followed
from sandbox_core.host.survey import survey
from sandbox_core.policy.patterns import PathRule
from sandbox_core.policy.types import Entry
from tests.support.policies import make_policy


def readable(world, path, **presets):
    return survey(world.locations, presets).runtime_read.match(str(path)) is not None


def git(world, *args, cwd):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(
        ["git", *identity, *map(str, args)], cwd=cwd, env=world.env, check=True, capture_output=True
    )


def test_a_toolchain_is_readable_until_its_preset_is_switched_off(world):
    node = world.write(world.home / ".nvm/versions/node/bin/node")
    assert readable(world, node)
    assert not readable(world, node, node=False)


def test_a_toolchain_link_cannot_open_the_home_folder(world):
    (world.home / ".nvm").symlink_to(world.home)
    assert not readable(world, world.home / "notes")


def test_a_tools_settings_are_readable_only_without_credentials(world):
    settings = world.write(world.home / ".config/pip/pip.conf", "index-url = https://example.com/simple")
    assert readable(world, settings)
    settings.write_text("index-url = https://me:dummy@example.com/simple")
    assert not readable(world, settings)


def test_git_includes_are_readable_and_protected(world):
    world.write(world.home / ".gitconfig", '[includeIf "gitdir:~/work/"]\n  path = dotfiles/work # mine\n')
    included = world.write(world.home / "dotfiles/work", '[include] path = "~/.gitconfig"\n')
    assert readable(world, included)
    assert survey(world.locations, {}).protected.match(str(included))


def test_a_config_in_the_project_cannot_make_anything_readable(world):
    world.write(world.home / ".gitconfig", f"[include]\npath = {world.project}/shared.inc\n")
    world.write("shared.inc", "[include]\npath = ~/diary\n")
    assert not readable(world, world.write(world.home / "diary"))


def test_a_custom_hooks_folder_is_protected(world):
    world.write(".git/config", "[core]\n\thooksPath = tools/hooks\n")
    assert survey(world.locations, {}).protected.match(f"{world.project}/tools/hooks/pre-commit")


def test_a_fifo_in_place_of_a_git_file_does_not_hang_the_survey(world):
    os.mkfifo(world.project / ".git")
    assert find_repository(str(world.project), str(world.home)) is None


def test_a_worktrees_git_folder_needs_its_back_pointer(world):
    git(world, "init", cwd=world.outside)
    git(world, "commit", "--allow-empty", "-m", "first", cwd=world.outside)
    git(world, "worktree", "add", world.home / "other", cwd=world.outside)
    forged = world.write(".git", (world.home / "other/.git").read_text())
    assert not survey(world.locations, {}).runtime_write.rules

    forged.unlink()
    git(world, "worktree", "add", world.project, cwd=world.outside)
    assert find_repository(str(world.project), str(world.home)).common_folder == f"{world.outside}/.git"


def test_an_allowed_link_is_followed_unless_the_agent_could_have_made_it(world):
    (world.home / "data").symlink_to(world.outside)
    (world.project / "out").symlink_to(world.home)
    entries = [PathRule.literal(str(path), "test") for path in (world.home / "data", world.project / "out")]
    rules, warnings = followed(entries, [str(world.project)])
    anchors = {rule.anchor for rule in rules}
    assert str(world.outside) in anchors
    assert str(world.home) not in anchors
    assert len(warnings) == 1


@pytest.mark.parametrize(
    ("name", "value", "withheld"),
    [
        ("OPENAI_API_KEY", "x", True),
        ("GITHUB_TOKEN", "x", True),
        ("AWS_SECRET_ACCESS_KEY", "x", True),
        ("PGPASSWORD", "x", True),
        ("MYSQL_PWD", "x", True),
        ("DATABASE_URL", "postgres://me:dummy@db.example.com/app", True),
        ("ANYTHING", "ghp_" + "a" * 36, True),
        ("DATABASE_URL", "postgres://db.example.com:5432/app", False),
        ("PWD", "/x", False),
        ("PATH", "/bin", False),
        ("GIT_AUTHOR_NAME", "x", False),
        ("GIT_CONFIG_KEY_0", "user.name", False),
        ("TOKENIZERS_PARALLELISM", "false", False),
        ("NPM_TOKEN", "passed by the config", False),
    ],
)
def test_credentials_are_withheld(world, name, value, withheld):
    policy = make_policy(world, pass_env=(Entry("NPM_*", "test"),))
    environment = command_environment(policy, {name: value})
    assert (name not in environment) is withheld
    assert environment["TMPDIR"] == policy.private_temp


def test_every_link_on_the_way_to_the_config_is_sandgates_own(world):
    target = world.write(world.outside / "real.json", "{}")
    (world.home / "middle.json").symlink_to(target)
    (world.project / ".pi").mkdir()
    (world.project / ".pi/sandbox.json").symlink_to("../../../middle.json")
    own = survey(world.locations, {}).own
    assert own.match(str(world.home / "middle.json"))
    assert own.match(str(target))


def test_both_packages_are_sandgates_own_wherever_the_survey_lies(world, monkeypatch):
    monkeypatch.setattr("sandbox_core.host.survey.__file__", f"{world.outside}/a/b/survey.py")
    own = survey(world.locations, {}).own
    assert {*sandbox_core.__path__, *sandgate_app.__path__} <= {rule.anchor for rule in own}
    assert not own.match(f"{world.outside}/a/b/survey.py")
