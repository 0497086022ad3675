"""Drives the real pi against a scripted model.

with Pi(world) as pi:
    [result] = pi.run(call("read", path="a.txt"))    # one headless run
    agent = pi.start("--sandbox", "r")               # RPC mode: several turns, commands, dialogs
    pi.model.script = [call("ls"), "Finished."]      # a terminal: run pi.argv() with pi.env
"""

import contextlib
import itertools
import json
import os
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from tests.support.scripted_model import ScriptedModel, as_prompt, call, text_of
from tests.support.world import SANDGATE, eventually

__all__ = ["ALL_TOOLS", "Pi", "call"]

ALL_TOOLS = ("--tools", "read,write,edit,ls,grep,find,bash")
MODEL = ("--provider", "scripted", "--model", "main", "--no-session")
DIALOGS = ("select", "confirm", "input", "editor")


@dataclass
class Result:
    tool: str
    text: str
    failed: bool
    nested: bool
    raw: dict


def results_in(events):
    """Finished tool calls, in the order in which they began."""
    ends = {event["toolCallId"]: event for event in events if event.get("type") == "tool_execution_end"}
    starts = [event["toolCallId"] for event in events if event.get("type") == "tool_execution_start"]
    return [
        Result(
            end["toolName"], text_of(end["result"]), end["isError"], "parentToolCallId" in end, end["result"]
        )
        for end in (ends[start] for start in starts if start in ends)
    ]


class Pi:
    """`launcher` is how pi starts: `sandgate pi`, or `["pi"]` after `sandgate setup pi`.

    pi takes twice as long to start when it has to compile itself and the bridge, so tests share a `cache`.
    """

    def __init__(self, world, launcher=(SANDGATE, "pi"), cache=None):
        self.world = world
        self.launcher = launcher
        self.model = ScriptedModel()
        self.agent_dir = Path(world.locations.agent_dir)
        self.env = {
            **world.env,
            "TMPDIR": str(world.root / "tmp"),
            "PI_OFFLINE": "1",
            "PI_SKIP_VERSION_CHECK": "1",
            "PI_TELEMETRY": "0",
        }
        if cache:
            self.env["NODE_COMPILE_CACHE"] = str(cache)
            (world.root / "tmp/jiti").symlink_to(cache)
        # A folder with another release's `pi` in it.
        if other_release := os.environ.get("SANDGATE_TEST_PI_FOLDER"):
            self.env["PATH"] = other_release + os.pathsep + self.env["PATH"]
        provider = {
            "baseUrl": self.model.url,
            "api": "openai-completions",
            "apiKey": "none",
            "models": [{"id": "main", "input": ["text", "image"]}, {"id": "second"}],
        }
        world.write(self.agent_dir / "models.json", json.dumps({"providers": {"scripted": provider}}))
        self._agents = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for agent in self._agents:
            agent.close()
        self.model.close()

    def argv(self, *flags):
        return [*self.launcher, *MODEL, *map(str, flags)]

    def extension(self, name, source):
        """Install another extension for every pi of this user."""
        return self.world.write(self.agent_dir / "extensions" / name, source)

    def run(self, *steps, flags=(), env=None):
        """Run a script with no user interface, and return each tool's result."""
        env = {**self.env, **(env or {})}
        self.world.prepare_session(env)
        finished = subprocess.run(
            self.argv("--mode", "json", "-p", as_prompt(*steps), *flags),
            env=env,
            cwd=self.world.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=90,
        )
        assert finished.returncode == 0, finished.stderr.decode()
        return results_in([json.loads(line) for line in finished.stdout.splitlines()])

    def start(self, *flags, env=None):
        env = {**self.env, **(env or {})}
        self.world.prepare_session(env)
        agent = Agent(self.argv("--mode", "rpc", *flags), env, self.world)
        self._agents.append(agent)
        agent.request("get_state")
        return agent


class Agent:
    """A pi in RPC mode."""

    def __init__(self, argv, env, world):
        self.events = []
        self._ids = itertools.count(1)
        self._turn_start = 0
        self._dialogs_seen = 0
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(argv, env=env, cwd=world.project, **pipes)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            try:
                self.events.append(json.loads(line))
            except ValueError:
                self.events.append({"type": "noise", "text": line.decode(errors="replace")})

    def close(self):
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self.process.kill()
        self.process.wait()
        self._reader.join(5)
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.stdout.close()

    def _write(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def wait_for(self, condition, what):
        def met():
            assert self._reader.is_alive() or condition(), "pi ended"
            return condition()

        try:
            return eventually(met, seconds=60, what=what)
        except AssertionError as error:
            telling = ("noise", "tool_execution_end", "extension_error", "extension_ui_request")
            last = [str(event)[:600] for event in self.events if event.get("type") in telling][-5:]
            raise AssertionError("\n".join([str(error), *last])) from None

    def of_type(self, kind, since=0):
        return [event for event in self.events[since:] if event.get("type") == kind]

    def send(self, kind, **fields):
        request = str(next(self._ids))
        self._write({"id": request, "type": kind, **fields})
        return request

    def response(self, request):
        [found] = self.wait_for(
            lambda: [event for event in self.of_type("response") if event.get("id") == request], "a response"
        )
        return found

    def request(self, kind, **fields):
        found = self.response(self.send(kind, **fields))
        assert found["success"], found
        return found.get("data")

    def begin(self, *steps):
        """Start a turn. `finish()` waits for its results."""
        self._turn_start = len(self.events)
        self.request("prompt", message=as_prompt(*steps))

    def finish(self):
        self.wait_for(lambda: self.of_type("agent_end", self._turn_start), "the turn to end")
        self.wait_for(lambda: not self.request("get_state")["isStreaming"], "pi to rest")
        return results_in(self.events[self._turn_start :])

    def run(self, *steps):
        self.begin(*steps)
        return self.finish()

    def one(self, tool, **arguments):
        return self.run(call(tool, **arguments))[0]

    def user_shell(self, command, hidden=False):
        """`!command`, or `!!command` if it is hidden from the model."""
        return self.request("bash", command=command, excludeFromContext=hidden)

    def shown(self, method, since=0):
        return [event for event in self.of_type("extension_ui_request", since) if event["method"] == method]

    @property
    def footer(self):
        return next((event.get("statusText") for event in reversed(self.shown("setStatus"))), None)

    def dialog(self):
        """Wait for the next dialog."""

        def unseen():
            dialogs = [event for event in self.of_type("extension_ui_request") if event["method"] in DIALOGS]
            return dialogs[self._dialogs_seen :]

        found = self.wait_for(unseen, "a dialog")[0]
        self._dialogs_seen += 1
        return found

    def answer(self, text):
        """Answer the next dialog, and return it. Text picks the option that starts so; None dismisses."""
        dialog = self.dialog()
        if text is not None and dialog["method"] == "select":
            options = [option for option in dialog["options"] if option.startswith(text)]
            assert options, f"no {text!r} in {dialog}"
            text = options[0]
        reply = {"cancelled": True} if text is None else {"value": text}
        self._write({"type": "extension_ui_response", "id": dialog["id"], **reply})
        return dialog

    def command(self, line, *answers):
        """Type a slash command, answer its dialogs in turn, and return all the text that it showed."""
        since = len(self.events)
        request = self.send("prompt", message=line)
        for answer in answers:
            self.answer(answer)
        assert self.response(request)["success"]
        assert not self.of_type("extension_error", since), self.of_type("extension_error", since)
        parts = ("title", "message", "prefill")
        return "\n".join(
            text
            for event in self.of_type("extension_ui_request", since)
            for text in (*(event.get(part) for part in parts), *event.get("options", ()))
            if text
        )
