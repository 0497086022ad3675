"""Tools of extensions and MCP servers, nested calls, and subagents."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.pi import MODEL, call, results_in
from tests.support.scripted_model import as_prompt

pytestmark = pytest.mark.native

DECLARING = """
export default function (pi) {
  const declared = { looker: ["filesystem.read"], scribe: ["filesystem.write"], planner: [] };
  for (const name of [...Object.keys(declared), "stranger"]) {
    const execute = async () => ({ content: [{ type: "text", text: "ran" }] });
    pi.registerTool({ name, label: name, description: name, parameters: { type: "object" }, execute });
  }
  pi.on("session_start", () => {
    for (const [name, capabilities] of Object.entries(declared)) declareSandboxTool(name, { capabilities });
  });
}
"""

# As pi's own example does it: a second pi, which gets the environment and none of the arguments.
SUBAGENT = """
import { spawn } from "node:child_process";
export default function (pi) {
  const execute = (_, { args, rpc }) => new Promise((resolve) => {
    const child = spawn("pi", args, { stdio: ["pipe", "pipe", "ignore"] });
    let text = "";
    if (rpc) child.stdin.write(JSON.stringify({ type: "prompt", message: rpc }) + "\\n");
    else child.stdin.end();
    child.stdout.on("data", (data) => (text += data).includes('"agent_end"') && child.stdin.end());
    child.on("close", () => resolve({ content: [{ type: "text", text: "finished" }], details: { text } }));
  });
  pi.registerTool({ name: "subagent", label: "", description: "", parameters: { type: "object" }, execute });
}
"""

IN_PROCESS = """
import { createAgentSession, SessionManager } from "@mariozechner/pi-coding-agent";
export default function (pi) {
  async function execute(_, { prompt }, signal, onUpdate, ctx) {
    const sessionManager = SessionManager.inMemory();
    const { session } = await createAgentSession({ model: ctx.model, sessionManager });
    await session.prompt(prompt);
    const failed = session.messages.filter(({ role }) => role === "toolResult").map(({ isError }) => isError);
    return { content: [{ type: "text", text: JSON.stringify(failed) }] };
  }
  pi.registerTool({ name: "subagent", label: "", description: "", parameters: { type: "object" }, execute });
}
"""


def subagent(*steps, flags=()):
    return call("subagent", args=[*MODEL, "--mode", "json", "-p", as_prompt(*steps), *flags])


def of_child(result):
    return results_in([json.loads(line) for line in result.raw["details"]["text"].splitlines()])


@pytest.fixture
def delegating(world, pi):
    world.configure(tools={"subagent": {"capabilities": []}})
    world.sandgate("setup", "pi", check=True)
    pi.extension("subagent.js", SUBAGENT)


def test_declared_capabilities_are_checked_and_an_undeclared_tool_asks(world, pi):
    pi.extension("declaring.js", DECLARING)
    agent = pi.start("--sandbox", "r")
    assert [r.failed for r in agent.run(call("looker"), call("planner"), call("scribe"))] == [
        False,
        False,
        True,
    ]
    agent.command("/sandbox w")
    assert agent.one("scribe").text == "ran"

    agent.begin(call("stranger", query="what it was given"))
    assert "what it was given" in agent.answer("Abort")["title"]
    assert agent.finish()[0].failed
    world.configure(unknownTools="allow")
    assert agent.one("stranger").text == "ran"
    world.configure(unknownTools="deny")
    assert agent.one("stranger").failed


def test_an_mcp_tool_and_nested_calls_go_through_the_gate(world, pi):
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    world.write(
        pi.agent_dir / "mcp.json", json.dumps({"mcpServers": {"files": {**server, "exposure": "direct"}}})
    )
    made, secret = world.outside / "made", world.write(world.outside / "a.txt", "hunter2")
    agent = pi.start("--tools", "+codemode")

    agent.begin(call("mcp__files__touch", path=str(made)))
    assert "mcp__files__touch" in agent.answer("Abort")["title"]
    assert agent.finish()[0].failed

    for nested in (f"mcp__files__touch({{path: '{made}'}})", f"read({{path: '{secret}'}})"):
        agent.begin(call("codemode", code=f"return await tools.{nested}"))
        agent.answer("Abort")
        assert [result.failed for result in agent.finish() if result.nested] == [True]
    assert not made.exists() and "hunter2" not in json.dumps(pi.model.requests)

    agent.begin(call("mcp__files__touch", path=str(made)))
    agent.answer("Session")
    assert agent.finish()[0].text == "touched" and made.exists()


def test_a_child_pi_cannot_rise_above_its_parent(world, pi, delegating):
    attempts = [
        call("write", path="by-tool", content="x"),
        call("bash", command="touch by-shell"),
        call("bash", command="touch escalated", sandbox_permissions="require_escalated"),
    ]
    agent = pi.start("--sandbox", "r")
    for flags in (["--sandbox", "yolo"], ["--no-sandbox"]):
        [result] = agent.run(subagent(*attempts, flags=flags))
        assert [child.failed for child in of_child(result)] == [True] * 3
    assert list(world.project.iterdir()) == []

    agent.command("/sandbox w")
    [result] = agent.run(subagent(*attempts[:2]))
    assert [child.failed for child in of_child(result)] == [False] * 2
    assert len(world.session_pids()) == 1


def test_a_subagent_with_no_dialog_is_refused_at_once_or_reaches_the_panel(world, pi, delegating, request):
    read = call("read", path=str(world.write(world.outside / "a.txt", "outside")))
    agent = pi.start()
    over_rpc = call("subagent", args=[*MODEL, "--mode", "rpc"], rpc=as_prompt(read))
    assert [of_child(result)[0].failed for result in agent.run([subagent(read), over_rpc])] == [True, True]

    approver = request.getfixturevalue("approver")
    agent.begin(subagent(read))
    approver.answer("session")
    assert of_child(agent.finish()[0])[0].text == "outside"


def test_a_child_keeps_its_parents_approval_policy(world, pi, delegating):
    [result] = pi.run(subagent(call("bash", command="touch made")), flags=["--ask-for-approval", "untrusted"])
    assert of_child(result)[0].failed and not (world.project / "made").exists()


def test_a_child_in_the_same_process_is_confined_like_its_parent(world, pi, delegating):
    pi.extension("subagent.js", IN_PROCESS)
    world.write("a.txt", "inside")
    steps = as_prompt(
        call("read", path="a.txt"), call("write", path="b", content=""), call("bash", command=">b")
    )
    [result] = pi.run(call("subagent", prompt=steps), flags=["--sandbox", "r"])
    assert json.loads(result.text) == [False, True, True]


EAGER = """
declareSandboxTool("looker", { capabilities: ["filesystem.read"] });
export default function (pi) {
  declareSandboxTool("planner", { capabilities: [] });
  for (const name of ["looker", "planner"]) {
    const execute = async () => ({ content: [{ type: "text", text: "ran" }] });
    pi.registerTool({ name, label: name, description: name, parameters: { type: "object" }, execute });
  }
}
"""


@pytest.mark.parametrize("start", ["sandgate pi", "both", "plain pi"])
def test_an_extension_may_declare_its_tools_while_it_loads(world, pi, start):
    pi.extension("a-first.js", EAGER)
    if start != "sandgate pi":
        assert world.sandgate("setup", "pi").returncode == 0
    if start == "plain pi":
        pi.launcher = ["pi"]
    assert [result.text for result in pi.run(call("looker"), call("planner"))] == ["ran", "ran"]
