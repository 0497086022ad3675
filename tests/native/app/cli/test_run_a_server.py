"""`sandgate run` around a stdio MCP server."""

import json
import shutil

from tests.support.world import REPOSITORY


def fetch(server, path):
    call = {"id": 1, "method": "tools/call", "params": {"arguments": {"path": str(path)}}}
    print(json.dumps(call), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"]["content"][0]["text"]


def test_it_has_rules_of_its_own_and_reports_a_refusal_while_it_runs(world):
    folder, notes = world.home / "mcp", world.write(world.outside / "notes/a.txt", "a note")
    world.write(folder / ".pi/sandbox.json", "{}")
    shutil.copy(REPOSITORY / "tests/support/agents/mcp_server.py", folder)
    world.sandgate("allow", "read", notes, "--scope", "project", "--project", folder, check=True)
    source = world.write("source.txt", "the project's")
    server = world.start("run", "--project", folder, "--", "python3", "mcp_server.py")

    assert fetch(server, notes) == "a note"
    assert fetch(server, source) == "The server met: Permission denied"
    assert server.stderr.readline().startswith(f"[sandgate] Refused reading {source}.")
    assert fetch(server, notes) == "a note"
    assert server.communicate() == ("", "")
    assert server.returncode == 0
    assert world.sandgate("check", "read", notes).stdout.startswith("ask")
