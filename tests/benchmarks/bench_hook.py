"""How long an agent's hook takes to check one call, from the start of its process to its end."""

import json
import os
import subprocess

from sandbox_core.agents.hooked.launches import LAUNCH_VARIABLE, Launch
from sandbox_core.agents.registry import agent_named
from tests.benchmarks.contenders import PLAIN, plain_bubblewrap
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import interleaved, temporary_world

# Some 8 KB, with the escapes that real source has.
SOURCE = 'print("a line of a file, naïvely")\n' * 230
CALLS = (
    ("Claude Code reads a file", "claude", "Read", {"file_path": "a.txt"}),
    ("Codex starts a command", "codex", "Bash", {"command": 'echo "a"\ntrue'}),
    ("Gemini CLI writes a file", "gemini", "write_file", {"file_path": "a.txt", "content": SOURCE}),
    ("OpenCode reads a file", "opencode", "read", {"filePath": "a.txt"}),
)


def _check(world, name, tool, arguments):
    agent, locations = agent_named(name), world.locations
    agent.write_files(locations)
    env = {**world.env, LAUNCH_VARIABLE: Launch.begin(locations, name, os.getpid(), []).name}
    event = json.dumps({"cwd": str(world.project), "tool_name": tool, "tool_input": arguments}).encode()
    hook = agent.scripts(locations).hook

    def check():
        done = subprocess.run([hook], input=event, env=env, capture_output=True)
        assert done.returncode == 0 and b"[sandgate]" not in done.stdout, done

    return check


def measure():
    rows = []
    for work, *call in CALLS:
        with temporary_world() as world:
            world.write("a.txt", SOURCE)
            plain = plain_bubblewrap(world)
            contenders = {PLAIN: lambda plain=plain: plain(["true"]), SUBJECT: _check(world, *call)}
            rows.append(Row(work, "ms", interleaved(contenders, 31), PLAIN, 5))
    return rows
