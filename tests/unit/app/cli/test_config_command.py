import json
import shlex
import subprocess

import pytest

from sandbox_core.config.flags import Options
from sandgate_app.cli.main import main


@pytest.fixture
def config(world, monkeypatch, capsys):
    """Runs `sandgate config` in this process."""
    monkeypatch.chdir(world.project)
    monkeypatch.delenv("VISUAL", raising=False)

    def run(*args, editor=""):
        monkeypatch.setenv("EDITOR", editor)
        status = main(["config", *args])
        return subprocess.CompletedProcess(args, status, *capsys.readouterr())

    return run


def test_show_gives_each_value_its_source(configs, config):
    ours = configs.put("global", {"network": {"mode": "off"}, "filesystem": {"denyRead": ["a"]}})
    configs.put("project", {"enabled": False, "filesystem": {"denyRead": ["b\x1b[2J"]}})
    report = json.loads(config("show", "--json", "--sandbox", "r").stdout)
    settings = report["settings"]
    assert settings["level"] == {"value": "r", "source": "flag"}
    assert settings["backend"] == {"value": "auto", "source": "default"}
    assert settings["filesystem.denyRead"][0] == {"value": "a", "source": str(ours)}
    assert len(report["untrusted"]) == 1
    text = config().stdout
    assert ["network.mode", '"off"', "~/.pi/agent/sandbox.json"] in [
        line.split() for line in text.splitlines()
    ]
    assert "\x1b" not in text


def test_validate_passes_warnings_and_fails_errors(configs, config):
    configs.put("project", {"other": 1})
    passed = config("validate")
    assert (passed.returncode, "ignored other" in passed.stdout) == (0, True)
    path = configs.put("project", '{\n"level": 3}')
    failed = config("validate")
    assert failed.returncode == 125
    assert failed.stderr.startswith(f"sandgate: {path}:2:10: level must be")
    configs.put("draft/permissions.json", {"network_access": "sometimes"})
    assert "network_access must be true or false" in config("validate", "draft/permissions.json").stderr


def test_the_schema_knows_the_long_level_names(config):
    schema = json.loads(config("schema").stdout)
    assert "read-only" in schema["$defs"]["Level"]["enum"]
    assert "denyWrite" in schema["$defs"]["Filesystem"]["properties"]


def typing(text):
    return shlex.join(["sh", "-c", 'printf %s "$0" > "$1"', text])


def test_edit_saves_and_trusts_only_a_valid_file(configs, config):
    assert "unchanged" in config("edit", editor="true").stdout
    assert not configs.paths["project"].exists()
    assert config("edit", editor=typing('{"network": {"mode": "open"}}')).returncode == 0
    refused = config("edit", editor=typing('{"network": '))
    assert (refused.returncode, configs.policy().network.mode) == (125, "open")
    draft = refused.stderr.split()[-1].removesuffix(".")
    assert configs.world.project.joinpath(draft).read_text() == '{"network": '


@pytest.fixture
def five_tools(configs):
    project = {"root": "~/work/project", "access": "read-write", "denyRead": ["p"]}
    runtime = {"network": {"allowedDomains": ["a.example.com"]}}
    sandboxes = {
        "s": {
            "projects": [project],
            "sandboxRuntime": runtime,
            "customTools": {"default": "block", "allow": ["t"]},
        }
    }
    return [
        configs.put("playpen", {"version": 1, "defaultSandbox": "s", "sandboxes": sandboxes}),
        configs.put(
            "extension",
            {"level": "r", "filesystem": {"denyWrite": ["e", "f"]}, "tools": {"u": {"capabilities": []}}},
        ),
        configs.put("global_permissions", {"sandbox_mode": "workspace-write", "add_dir": ["/srv/g"], "x": 1}),
        configs.put("project_permissions", {"network_access": True, "approval_policy": "never"}),
        configs.put("project_playpen", {"bySandbox": {"s": {"allowWrite": ["src"]}}}),
    ]


def decisions(configs):
    policy = configs.store().policy(Options())
    requests = [
        (action, path)
        for action in ("read", "write")
        for path in ("a", "p", "src/a", "src/d", "src/e", "/srv/g")
    ]
    requests += [
        ("connect", "a.example.com"),
        ("connect", "example.org"),
        ("tool", "t"),
        ("tool", "u"),
        ("tool", "v"),
    ]
    return [configs.outcome(*request, policy) for request in requests], configs.waiting()


def test_migrate_shows_the_diff_first_and_changes_no_decision(configs, config, five_tools):
    ours = configs.put("global", '// mine\n{"filesystem": {"denyWrite": ["d"]}}')
    before, originals = decisions(configs), [path.read_bytes() for path in five_tools]
    assert len(before[1]) == 1

    shown = config("migrate")
    assert (shown.returncode, '+  "network": {' in shown.stdout, "ignored x" in shown.stdout) == (
        1,
        True,
        True,
    )
    assert not configs.paths["project"].exists()

    assert config("migrate", "--yes").returncode == 0
    assert [path.read_bytes() for path in five_tools] == originals
    assert decisions(configs) == before
    migrated = ours.read_text()
    assert migrated.startswith("// mine")
    assert "+" not in config("migrate").stdout
    for path in five_tools:
        path.unlink()
    assert decisions(configs) == before
    assert "nothing to migrate" in config("migrate").stdout


def test_a_file_that_is_all_another_extensions_is_not_offered_for_deletion(configs, config):
    configs.put("project_permissions", {"agents": {}})
    assert "nothing to migrate" in config("migrate").stdout
