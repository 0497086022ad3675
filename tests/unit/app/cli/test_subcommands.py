"""The subcommands that need no session, called in this process."""

import importlib
import json
import subprocess
import sys

import pytest

from sandbox_core.agents import NAMES as AGENTS
from sandbox_core.audit.entry import AuditEntry
from sandbox_core.audit.log import AuditLog
from sandgate_app.cli.catalog import SUMMARIES
from sandgate_app.cli.commands.completion import suggestions
from sandgate_app.cli.main import main
from sandgate_app.cli.syntax import SYNTAX


@pytest.fixture
def sandgate(world, capsys, monkeypatch):
    monkeypatch.chdir(world.project)

    def call(*args):
        try:
            status = main(list(map(str, args)))
        except SystemExit as ending:
            status = ending.code
        assert world.session_pids() == []
        return status, *capsys.readouterr()

    return call


def write_log(world, *targets):
    log = AuditLog(world.locations.audit_log)
    for target in targets:
        log.append(AuditEntry(time=0, action="read", target=target, decision="deny", by="timeout"))
    log.close()


@pytest.mark.parametrize(
    "args, status",
    [
        (["read", "src/a.py"], 0),
        (["write", "src/a.py", "--sandbox", "r"], 1),
        (["write", ".pi/sandbox.json"], 1),
        (["read", "~/notes"], 3),
        (["write", "../other/a"], 3),
        (["--add-dir", "../other", "write", "../other/a"], 0),
        (["read", "~/notes", "--ask-for-approval=never"], 1),
        (["read", "~/notes", "--no-sandbox"], 0),
        (["connect", "https://example.com/a"], 3),
        (["tool", "lookup"], 3),
        (["command", "make"], 0),
        (["command", "make", "--escalated"], 3),
        (["command", "sort -o out in", "--ask-for-approval", "untrusted"], 3),
    ],
)
def test_check(sandgate, args, status):
    decision = {0: "allow", 1: "deny", 3: "ask"}[status]
    found, text, _ = sandgate("check", *args, "--json")
    assert (found, json.loads(text)["decision"]) == (status, decision)
    assert list(json.loads(text)) == ["decision", "rule", "source", "reason"]
    found, text, _ = sandgate("check", *args)
    assert (found, text.split()[0]) == (status, decision)


def test_check_honours_the_ceiling(sandgate, monkeypatch):
    monkeypatch.setenv("PI_SANDBOX_LEVEL", "r")
    assert sandgate("check", "write", "a", "--no-sandbox")[0] == 1


def test_a_broken_config_is_named_but_the_log_still_opens(sandgate, world):
    world.write(".pi/sandbox.json", '{\n  "level": ')
    write_log(world, "/a")
    for args in (["check", "read", "a"], ["status"], ["trust", "--yes"]):
        status, text, errors = sandgate(*args)
        assert status == 125
        assert "sandbox.json:2:" in text + errors
    assert "/a" in sandgate("log")[1]


@pytest.mark.parametrize(
    "args, hint",
    [
        (["statsu"], "sandgate status"),
        (["--sandbox", "r", "run"], "follow the subcommand"),
        (["check", "eat", "x"], "invalid choice"),
        (["check", "read", ""], "Name what"),
        (["check", "read", "x", "--escalated"], "Only a command"),
        (["check", "read", "x", "--sandbox", "big"], "read-only"),
        (["allow", "read", "x"], "--scope"),
        (["log", "--last", "many"], "number"),
        (["status", "--project", "/no/such"], "does not exist"),
        (["completion", "csh"], "bash"),
    ],
)
def test_bad_usage_names_the_fix(sandgate, args, hint):
    status, text, errors = sandgate(*args)
    assert (status, text) == (2, "")
    assert hint in errors


def test_every_subcommand_exists_and_has_help(sandgate):
    overview = sandgate("--help")[1]
    for name in SUMMARIES:
        assert f"  {name} " in overview
        module = "agent" if name in AGENTS else name
        assert callable(importlib.import_module(f"sandgate_app.cli.commands.{module}").main)
    for name in SYNTAX:
        status, text, _ = sandgate("help", name)
        assert (status, text.startswith(f"usage: sandgate {name}")) == (0, True)
    assert sandgate("--version")[1].startswith("sandgate 0.")


def test_status_shows_sources_and_trust_applies_what_waits(sandgate, world):
    wanted = f"{world.outside}/\x1b[2K"
    world.write(
        ".pi/sandbox.json", json.dumps({"filesystem": {"allowRead": [".", wanted], "denyRead": [".env"]}})
    )
    text = sandgate("status")[1]
    assert ".env  .pi/sandbox.json" in text
    assert "sandgate trust" in text
    assert json.loads(sandgate("status", "--json")[1])["pid"] is None

    refused = world.sandgate("trust", input="y\n")
    assert (refused.returncode, "--yes" in refused.stdout, "\x1b" in refused.stdout) == (1, True, False)
    assert sandgate("check", "read", wanted)[0] == 3
    assert sandgate("trust", "--yes")[0] == 0
    status, text, _ = sandgate("check", "read", wanted)
    assert (status, "\x1b" in text + sandgate("status", "--all")[1]) == (0, False)


def test_the_log_shows_agent_text_safely(sandgate, world):
    write_log(world, "/first", "/a\x1b[2K\n\u202e\udce9")
    assert (
        sandgate("log")[1].splitlines()[1].endswith("deny   read     /a‹ESC›[2K‹LF›‹U+202E›‹0xE9›  timeout")
    )
    [line] = sandgate("log", "--json", "--last", "1")[1].splitlines()
    assert line.isascii()
    assert json.loads(line)["target"] == "/a\x1b[2K\n\u202e\udce9"


def test_a_closed_pipe_ends_quietly(world):
    write_log(world, *["/" + "a" * 1000] * 500)
    child = world.start("log")
    child.stdout.readline()
    child.stdout.close()
    assert (child.wait(30), child.stderr.read()) == (141, "")


def test_windows_is_refused_before_any_posix_import():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'pwd', 'resource']));"
        "from sandgate_app.cli.main import main; sys.platform = 'win32'; sys.exit(main(['run', 'true']))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 125
    assert "WSL2" in done.stderr


@pytest.mark.parametrize(
    "line, expected",
    [
        ("st", ["status", "stop"]),
        ("--project x che", ["check"]),
        ("--project ", [":folders"]),
        ("check --sandbox r co", ["connect", "command"]),
        ("check --sandbox = y", ["yolo"]),
        ("check read ", [":files"]),
        ("allow read x --scope=p", ["--scope=project"]),
        ("log --f", ["--follow"]),
        ("run --timeout 5 ", [":command 3"]),
        ("run -- make --", [":command 2"]),
        ("stop ", []),
    ],
)
def test_suggestions(line, expected):
    *before, current = line.split(" ")
    assert [found.split("\t")[0] for found in suggestions(before, current)] == expected
