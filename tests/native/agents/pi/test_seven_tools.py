"""pi's seven tools and `!`, on the real sandbox."""

import base64
import json
import re
import subprocess

import pytest

from tests.support.pi import ALL_TOOLS, call
from tests.support.world import eventually

pytestmark = pytest.mark.native

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def running(marker):
    return marker in subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True).stdout


def every_tool_on(folder):
    """Each tool in turn, and what it shows when it works."""
    file = f"{folder}/a.txt"
    return [
        (call("write", path=file, content="one\n"), "wrote"),
        (call("edit", path=file, edits=[{"oldText": "one", "newText": "two"}]), "replaced"),
        (call("read", path=file), "two"),
        (call("ls", path=str(folder)), "a.txt"),
        (call("grep", pattern="two", path=str(folder)), "a.txt:1: two"),
        (call("find", pattern="*.txt", path=str(folder)), "a.txt"),
        (call("bash", command=f"cat {file}"), "two"),
    ]


def test_all_seven_work_in_the_project_and_follow_the_switch_outside_it(world, pi):
    world.configure(approvalPolicy="never")
    world.write(world.outside / "a.txt", "two\n")
    agent = pi.start(*ALL_TOOLS)

    def working(folder):
        steps, signs = zip(*every_tool_on(folder), strict=True)
        results = agent.run(*steps)
        shell = agent.user_shell(f"cat {folder}/a.txt")
        worked = [
            not result.failed and sign in result.text for result, sign in zip(results, signs, strict=True)
        ]
        return {*worked, shell["exitCode"] == 0}

    assert working("src/new") == {True}
    assert working(world.outside) == {False}
    assert agent.footer == "● sandbox on · 1 write path"
    agent.command("/sandbox off")
    assert (working(world.outside), agent.footer) == ({True}, "○ sandbox off")
    agent.command("/sandbox on")
    assert working(world.outside) == {False}


def test_no_sandbox_does_not_swallow_the_prompt_or_confine(world, pi):
    path = world.write(world.outside / "a.txt", "outside")
    pi.model.script = [call("read", path=str(path))]
    argv = [*pi.argv("--mode", "json", "--no-sandbox", "go"), "-p"]
    done = subprocess.run(argv, env=pi.env, cwd=world.project, stdin=subprocess.DEVNULL, capture_output=True)
    assert b'"text":"outside"' in done.stdout


@pytest.mark.cold_start
def test_the_model_gets_the_users_tools_and_its_limits(world, pi):
    world.configure(filesystem={"denyRead": [".env"]})
    pi.run()
    [request] = pi.model.requests
    tools = {tool["function"]["name"]: tool["function"] for tool in request["tools"]}
    assert set(tools) == {"read", "bash", "edit", "write"}
    assert {"sandbox_permissions", "escalation_reason", "justification", "prefix_rule"} < set(
        tools["bash"]["parameters"]["properties"]
    )
    section = re.search(r"<sandbox>(.*)</sandbox>", json.dumps(request["messages"][0]))[1]
    assert "Never readable: `.env`" in section and len(section) < 1200


def test_bash_streams_times_out_aborts_and_leaves_nothing(world, pi):
    agent = pi.start()
    marker = f"sleep 300.{agent.process.pid}"
    failed, killed, late = agent.run(
        call("bash", command="echo out; echo err >&2; exit 7"),
        call("bash", command="kill -TERM $$"),
        call("bash", command=f"setsid {marker} & echo begun; {marker}", timeout=1),
    )
    assert failed.failed and {"out", "err", "Command exited with code 7"} <= set(failed.text.split("\n"))
    assert "code 143" in killed.text
    assert "timed out after 1 seconds" in late.text
    eventually(lambda: not running(marker))

    agent.begin(call("bash", command=f"setsid {marker} & echo $((6 * 7))-streamed; {marker}"))
    agent.wait_for(lambda: "42-streamed" in json.dumps(agent.of_type("tool_execution_update")), "output")
    agent.request("abort")
    assert "aborted" in agent.finish()[0].text
    eventually(lambda: not running(marker))

    assert agent.one("bash", command=f"{marker} & echo done").text.strip() == "done"


def test_pis_shell_settings_and_user_shell_setting_apply(world, pi):
    world.write(pi.agent_dir / "settings.json", json.dumps({"shellCommandPrefix": "export N=$((N + 1))"}))
    path = world.write(world.outside / "a.txt", "outside")
    world.configure(approvalPolicy="never")
    agent = pi.start()
    assert agent.one("bash", command="echo $N").text.strip() == "1"
    assert agent.user_shell("echo $N")["output"].strip() == "1"
    assert agent.user_shell(f"cat {path}", hidden=True)["exitCode"] != 0
    agent.command("/sandbox user-shell off")
    assert agent.user_shell(f"cat {path}", hidden=True)["output"] == "outside"
    assert agent.one("bash", command=f"cat {path}").failed


def test_pis_docs_skills_and_saved_output_are_readable_and_not_writable(world, pi):
    skill = world.write(
        pi.agent_dir / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy\n---\nSweep."
    )
    agent = pi.start()
    saved = re.search(r"Full output: (\S+)\]", agent.one("bash", command="seq 5000").text)[1]
    readme = re.search(r"(/\S+/README\.md)", json.dumps(pi.model.requests[0]["messages"][0]))[1]
    for path in (saved, readme, str(skill)):
        assert not any(
            r.failed for r in agent.run(call("read", path=path), call("bash", command=f"head {path}"))
        )
    agent.begin(call("write", path=str(skill), content="x"))
    agent.answer("Abort")
    assert agent.finish()[0].failed and "Sweep" in skill.read_text()


def test_images_large_files_and_the_private_temp_folder(world, pi):
    (world.project / "dot.png").write_bytes(base64.b64decode(PIXEL))
    world.write("large.txt", "é line\n" * 3_000_000 + "the end")
    temp = world.locations.private_temp
    image, large, sibling, _, from_shell, _, from_tool = pi.run(
        call("read", path="dot.png"),
        [call("read", path="large.txt", offset=3_000_001), call("read", path="large.txt", limit=1)],
        call("bash", command='echo shell > "$TMPDIR/a"'),
        call("read", path=f"{temp}/a"),
        call("write", path=f"{temp}/b", content="tool"),
        call("bash", command='cat "$TMPDIR/b"'),
    )
    assert image.raw["content"][1]["mimeType"] == "image/png"
    assert large.text == "the end" and sibling.text.startswith("é line")
    assert (from_shell.text.strip(), from_tool.text) == ("shell", "tool")


def test_search_results_have_pis_shape(world, pi):
    world.write("src/a.py", "before\nword one\nafter\n\nword two\n" + "word " * 200)
    around, limited, one_file, found, listed, missing = pi.run(
        call("grep", pattern="ONE", ignoreCase=True, context=1),
        call("grep", pattern="word", limit=1),
        call("grep", pattern="word", path="@src/a.py"),
        call("find", pattern="{src,*.py}"),
        call("ls"),
        call("ls", path="none"),
        flags=ALL_TOOLS,
    )
    assert around.text == "src/a.py-1- before\nsrc/a.py:2: word one\nsrc/a.py-3- after"
    assert limited.text.startswith("src/a.py:2: word one\n\n[Only the first 1 ")
    assert one_file.text.startswith("a.py:2:") and "Lines were cut" in one_file.text
    assert (found.text, listed.text) == ("src/\nsrc/a.py", "src/")
    assert missing.failed and "No such file" in missing.text
