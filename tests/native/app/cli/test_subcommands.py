"""The subcommands that need a session, as a script would use them."""

import json

import pytest

from tests.support.world import alive, eventually

pytestmark = pytest.mark.native


def read_json(child):
    return json.loads(child.stdout.readline())


@pytest.mark.cold_start
def test_prompts_lists_requests_and_takes_answers(world):
    notes = world.write(world.home / "reference" / "notes", "content")
    prompts = world.start("prompts", bufsize=1)
    assert prompts.stdout.readline() == '{"event":"ready"}\n'
    command = world.start("run", "--", "cat", notes)
    request = read_json(prompts)
    expected = {"action": "read", "target": str(notes), "rule": str(notes.parent), "command": f"cat {notes}"}
    assert request.items() >= {"event": "request", **expected}.items()

    mine = {"id": request["id"]}
    bad = [{"answer": "session"}, {"id": "0", "answer": "abort"}, {**mine, "answer": "yes"}]
    bad += [
        {**mine, "answer": "never", "scope": "session"},
        {**mine, "answer": "session", "rule": "/elsewhere"},
    ]
    for line in ("not JSON", "[]", *map(json.dumps, bad)):
        print(line, file=prompts.stdin)
        assert read_json(prompts)["event"] == "error", line

    # The last answer counts although no line feed follows it.
    prompts.stdin.write(json.dumps({**mine, "answer": "project"}))
    prompts.stdin.close()
    assert (prompts.wait(30), command.stdout.read()) == (0, "content")


def test_allow_and_revoke_reach_check_status_log_and_run(world):
    notes = world.write(world.outside / "notes", "content")
    follower = world.start("log", "--json", "--follow")
    for scope in ("session", "global"):
        assert world.sandgate("allow", "read", world.outside, "--scope", scope).returncode == 0
        assert world.sandgate("run", "cat", notes).stdout == "content"
        assert json.loads(world.sandgate("check", "read", notes, "--json").stdout)["rule"] == str(
            world.outside
        )
        status = json.loads(world.sandgate("status", "--json").stdout)
        assert (str(world.outside), scope) in [(rule["text"], rule["scope"]) for rule in status["rules"]]
        assert world.sandgate("revoke", "read", world.outside, "--scope", scope).returncode == 0
        assert world.sandgate("check", "read", notes).returncode == 3
    assert read_json(follower)["target"] == f"allow read {world.outside}"
    follower.stdout.close()
    assert follower.wait(30) in (0, 141)

    assert [status["pid"]] == world.session_pids()
    assert "ended" in world.sandgate("stop").stdout
    eventually(lambda: not alive(status["pid"]))
    assert "no session" in world.sandgate("stop").stdout


def test_trust_asks_on_a_terminal_and_reaches_a_live_session(world, window, connect):
    world.write(".pi/sandbox.json", json.dumps({"filesystem": {"allowRead": [".", str(world.outside)]}}))
    agent = connect("agent")
    for typed, status, decision in (("\r", 1, "ask"), ("y\r", 0, "allow")):
        shown = window("sandgate", "trust")
        assert world.outside.name in shown.expect("[y/N]")
        shown.type(typed)
        assert shown.wait() == status
        assert agent.call("check", action="read", target=f"{world.outside}/a")["decision"] == decision


def test_doctor_passes_here_and_names_the_fix_for_a_missing_bwrap(world):
    healthy = world.sandgate("doctor", "--json")
    assert (healthy.returncode, json.loads(healthy.stdout)["backend"]) == (0, "bubblewrap")
    world.configure(bubblewrapCommand="/no/such/bwrap")
    sick = world.sandgate("doctor")
    assert sick.returncode == 1
    assert "✗ bubblewrap" in sick.stdout
    assert "fix: " in sick.stdout.partition("✗ bubblewrap")[2]
    assert world.session_pids() == []


def test_colour_is_for_terminals_and_honours_no_color(window):
    for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
        shown = window("sandgate", "--help", env=env)
        assert shown.wait() == 0
        assert ("\x1b[" in shown.read()) == coloured


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes_in_the_real_shell(world, window, shell):
    world.write("unique-file")
    shown = window(*{"bash": ("bash", "--norc", "-i"), "zsh": ("zsh", "-f", "-i")}[shell])
    prepare = "autoload compinit; compinit -u -D; " * (shell == "zsh")
    shown.type(f'{prepare}eval "$(sandgate completion {shell})"; echo load""ed\r')
    shown.expect("loaded")
    for typed, completed in (
        ("sandgate che\tre\tuniq\t--sandbox=read-\t", "sandgate check read unique-file --sandbox=read-only"),
        ("sandgate run --timeo\t5 -- sha224s\tuniq\t", "sandgate run --timeout 5 -- sha224sum unique-file"),
    ):
        shown.type(f"{typed}\x01echo line:'' \r")
        shown.expect(f"line: {completed}\r\n")


def test_fish_completes(world, window):
    world.write("unique-file")
    lines = (
        "sandgate che",
        "sandgate check read uniq",
        "sandgate run -- sha224s",
        "sandgate allow --scope gl",
    )
    script = "sandgate completion fish | source; for line in $argv; complete -C $line; end | cut -f1"
    shown = window("fish", "--no-config", "-c", script, *lines)
    assert shown.wait() == 0
    assert shown.read().split() == ["check", "unique-file", "sha224sum", "global"]
