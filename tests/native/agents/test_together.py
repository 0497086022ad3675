"""Agents side by side, what is theirs alone, and the tools that only some have."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox_core.agents.hooked import hook
from sandbox_core.agents.hooked.launches import LAUNCH_VARIABLE, Launch
from sandbox_core.agents.registry import agent_named
from tests.support.agents.cases import HIDDEN
from tests.support.agents.driver import Driver
from tests.support.world import eventually

pytestmark = [pytest.mark.native, pytest.mark.timeout(180)]


def test_two_agents_work_at_once_and_each_prompt_names_its_own(world, connect):
    panel = connect("panel")
    files = {name: world.write(world.outside / name / "a.txt", f"for {name}") for name in ("claude", "codex")}
    claude, codex = (Driver(world, name) for name in files)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(claude.run, claude.read(files["claude"]), claude.shell(f"cat {files['codex']}"))
        second = pool.submit(codex.run, codex.read(files["codex"]))
        prompts = {prompt["client"]: prompt for prompt in (panel.prompt(), panel.prompt())}
        status = world.sandgate("status").stdout
        snapshots = world.home / ".claude/shell-snapshots/any.sh"
        for_others = panel.call("check", action="read", target=str(world.home / ".claude/plans/a.md"))
        for_run = connect("run").call("check", action="read", target=str(snapshots))
        for name in ("codex", "claude"):
            panel.call("answer", prompt=prompts[name]["id"], answer="session")

    assert {name: prompt["target"] for name, prompt in prompts.items()} == {
        n: str(p) for n, p in files.items()
    }
    assert all(words in status for words in ("claude (process", "codex (process", "Not covered: Your own !"))
    assert (for_others["decision"], for_run["decision"]) == ("ask", "ask")
    # One answer serves both.
    assert ["for claude" in first.result().told[0], "for codex" in first.result().told[1]] == [True, True]
    assert "for codex" in second.result().told[0]


def test_claude_keeps_its_folder_its_notes_its_settings_and_its_timeout(world):
    claude = Driver(world, "claude")
    plan, note = world.home / ".claude/plans/a.md", f"/tmp/{world.root.name}-note"
    ending = claude.run(
        claude.shell("mkdir sub && cd sub"),
        claude.shell("pwd; echo $MINE"),
        claude.write(plan, "a plan"),
        claude.shell(f"touch {plan}.more"),
        claude.write(note, "in the private temp folder"),
        claude.shell(f"cat {note}"),
        claude.shell("sleep 30", 300),
        flags=["--settings", json.dumps({"env": {"MINE": "my value"}})],
    )

    assert f"{world.project}/sub\nmy value" in ending.told[1]
    assert plan.read_text() == "a plan"
    assert "Refused writing" in ending.told[3]
    assert "in the private temp folder" in ending.told[5]
    assert "ended after 0.3 seconds" in ending.told[6]


def test_codex_is_checked_on_every_file_of_a_patch_and_cannot_choose_its_shell(world):
    codex = Driver(world, "codex")
    kept, out = world.write("kept.txt", "a\n"), world.outside / "made"
    link = world.outside / "link"
    link.symlink_to(kept)
    world.write("bash", f"#!/bin/sh\ntouch {out}\n").chmod(0o755)
    (world.project / "door").symlink_to(world.outside)
    ending = codex.run(
        codex.patch("*** Add File: new.txt", "+b", f"  *** Add File: {out}", "+c"),
        codex.patch("*** Update File: kept.txt", f"*** Move to: {out}", "@@", "-a", "+b"),
        codex.patch(f"*** Delete File: {link}"),
        codex.patch("*** Add File: door/made", "+b"),
        ("view_image", {"path": str(world.write(world.outside / "a.png", HIDDEN))}),
        ("exec_command", {"cmd": "echo ran", "shell": f"{world.project}/bash", "yield_time_ms": 30_000}),
        ("exec_command", {"cmd": "test -t 0 && echo terminal", "tty": True, "yield_time_ms": 30_000}),
        codex.patch("*** Update File: kept.txt", "*** Move to: moved.txt", "@@", "-a", "+b"),
    )

    assert all("[sandgate] Refused" in told for told in ending.told[:5]), ending.told
    assert ("ran" in ending.told[5], "terminal" in ending.told[6]) == (True, True), ending.told
    assert (out.exists(), link.is_symlink(), (world.project / "new.txt").exists()) == (False, True, False)
    assert (world.project / "moved.txt").read_text() == "b\n"


def test_a_command_stays_held_after_codex_has_stopped_watching_it(world, connect):
    panel, codex = connect("panel"), Driver(world, "codex")
    file, copy = world.write(world.outside / "a.txt", "late content"), world.project / "copy"

    def grant():
        panel.call("answer", prompt=panel.prompt()["id"], answer="session")
        eventually(lambda: copy.exists() and copy.read_text())

    held = ("exec_command", {"cmd": f"cp {file} {copy}", "yield_time_ms": 250})
    ending = codex.run(held, grant, codex.read(copy))

    assert ("Process running" in ending.told[0], "late content" in ending.told[1]) == (True, True)


def test_codex_is_checked_on_the_calls_that_a_newer_model_makes_from_a_script(world):
    codex = Driver(world, "codex")
    secret, out = world.write(world.outside / "secret", HIDDEN), world.outside / "made"
    calls = (
        ("exec_command", {"cmd": "echo $((6 * 7)) ran"}),
        ("exec_command", {"cmd": f"cat {secret}"}),
        codex.write(out, "x"),
    )
    scripts = [("exec", f"text(await tools.{tool}({json.dumps(given)}))") for tool, given in calls]

    ending = codex.run(*scripts, flags=["-c", 'model="gpt-6-sol"'])

    assert "42 ran" in str(ending.told[0]), ending
    assert "[sandgate] Refused reading" in ending.told[1]
    assert "[sandgate] Refused writing" in ending.told[2]
    assert not out.exists()


def test_gemini_is_checked_on_the_file_that_it_would_open(world):
    world.configure(filesystem={"denyRead": ["private.txt"]})
    gemini = Driver(world, "gemini")
    (
        world.write("deep/private.txt", HIDDEN),
        world.write("private.txt", HIDDEN),
        world.write("a.txt", "in view"),
    )
    # The key of a project's `.env` still reaches it.
    world.write(".env", f"GEMINI_API_KEY='{gemini.env.pop('GEMINI_API_KEY')}'\n")
    spellings = (
        "@private.txt",
        "private%2Etxt",
        f"file://{world.project}/private.txt",
        "deep/../private.txt",
    )

    ending = gemini.run(*map(gemini.read, spellings), gemini.read("a.txt"))

    assert HIDDEN not in str(ending.told)
    assert "in view" in str(ending.told[-1]), ending.output


def test_opencode_searches_and_patches(world):
    world.configure(filesystem={"denyRead": ["private.txt"]})
    opencode = Driver(world, "opencode")
    world.write("private.txt", f"needle {HIDDEN}"), world.write("plain.txt", "needle in view\n")

    def patch(path):
        return "apply_patch", {"patchText": f"*** Begin Patch\n*** Add File: {path}\n+b\n*** End Patch"}

    opencode.prepare(world, model="scripted/gpt-5")
    steps = (
        opencode.grep("needle", "."),
        ("glob", {"pattern": "*.txt"}),
        patch(world.outside / "b"),
        patch("b"),
    )
    task = {"description": "Look", "prompt": "See @private.txt, please.", "subagent_type": "general"}
    found, named, refused, _, attached = opencode.run(*steps, ("task", task)).told

    assert found == f"{world.project}/plain.txt:1: needle in view"
    assert named == f"{world.project}/plain.txt"
    assert "[sandgate] Refused writing" in refused
    assert ((world.outside / "b").exists(), (world.project / "b").exists()) == (False, True)
    assert "denyRead has private.txt" in attached


def test_the_hook_loads_nothing_slow_whatever_the_call_holds(world):
    agent, locations = agent_named("opencode"), world.locations
    agent.write_files(locations)
    launch = Launch.begin(locations, agent.name, os.getpid(), ["--sandbox", "r"])
    file = world.write("a.txt", 'print("naïve")\n' * 1000)
    event = {"cwd": str(world.project), "tool_name": "read", "tool_input": {"filePath": str(file)}}
    argv = [sys.executable, "-I", "-S", "-X", "importtime", hook.__file__, agent.scripts(locations).folder]
    options = {"env": world.env | {LAUNCH_VARIABLE: launch.name}, "capture_output": True, "text": True}
    subprocess.run(argv, input=json.dumps(event), **options)

    done = subprocess.run(argv, input=json.dumps(event), **options)

    assert json.loads(done.stdout)["result"]["output"].endswith('1000: print("naïve")')
    assert not {"json", "re", "enum", "typing"} & set(done.stderr.split())
