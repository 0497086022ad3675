"""Running commands on the bubblewrap backend: directly, with a scripted gatekeeper, or as a user."""

import json
import os
import subprocess
import tempfile
import threading
import uuid

from sandbox_core.backends.base import Command
from sandbox_core.backends.bubblewrap.backend import create
from sandbox_core.host.environment import command_environment
from sandbox_core.locations import Locations
from sandbox_core.policy.settings import BackendSettings
from tests.support.any_backend import Result
from tests.support.policies import ScriptedGatekeeper, make_policy
from tests.support.world import eventually


class Running:
    def __init__(self, backend, world, argv, gatekeeper, **fields):
        self.gatekeeper = gatekeeper
        self._streams = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        reading, self._input = os.pipe()
        fields = {
            "cwd": str(world.project),
            "env": command_environment(gatekeeper.policy, world.env),
            "stdin": reading,
            "stdout": self._streams[0].fileno(),
            "stderr": self._streams[1].fileno(),
            **fields,
        }
        try:
            self.process = backend.start(Command(tuple(map(str, argv)), **fields), gatekeeper)
        finally:
            os.close(reading)

    def output(self, stream=0):
        return os.pread(self._streams[stream].fileno(), 1 << 24, 0).decode(errors="surrogateescape")

    def wait_for(self, text):
        eventually(lambda: text in self.output(), what=f"{text!r} in the output")

    def held(self):
        """The first request that waits for an answer."""
        return eventually(lambda: self.gatekeeper.waiting, what="a prompt")[0][0]

    def type(self, text="\n"):
        os.write(self._input, text.encode())

    def finish(self):
        os.close(self._input)
        result = Result(self.process.exited.result(60), self.output(0), self.output(1), self.gatekeeper)
        for stream in self._streams:
            stream.close()
        return result


class Rig:
    def __init__(self, world, without=""):
        self.world = world
        locations = Locations(world.project, {**world.env, "SANDGATE_WITHOUT": without})
        self.backend = create(locations, BackendSettings())

    def policy(self, **rules):
        return make_policy(self.world, **rules)

    def start(self, script, policy=None, *, abort_all=False, **fields):
        argv = ["sh", "-c", script] if isinstance(script, str) else script
        return Running(
            self.backend, self.world, argv, ScriptedGatekeeper(policy or self.policy(), abort_all), **fields
        )

    def run(self, script, policy=None, **fields):
        """Run to the end, refusing whatever asks."""
        return self.start(script, policy, abort_all=True, **fields).finish()

    def change(self, running, policy):
        running.gatekeeper.grant(policy)
        self.backend.policy_changed()

    def close(self):
        self.backend.close()


class User:
    """Drives the real command line: `sandgate prompts` in one process, and `sandgate run` in others."""

    def __init__(self, world):
        self.world = world
        self.requests = []
        self._answers = []
        self._prompts = None

    def _sit_down(self):
        """Only when first needed, since the session looks at the machine as it starts."""
        self._prompts = self.world.start("prompts")
        assert json.loads(self._prompts.stdout.readline()) == {"event": "ready"}
        self._reader = threading.Thread(target=self._answer, daemon=True)
        self._reader.start()

    def _answer(self):
        for event in map(json.loads, self._prompts.stdout):
            if event["event"] == "request":
                answer = self._answers.pop(0) if self._answers else "abort"
                self.requests.append(event)
                if answer:
                    self.answer(event, answer)

    def answer(self, request, answer):
        print(json.dumps({"id": request["id"], "answer": answer}), file=self._prompts.stdin, flush=True)

    def will_answer(self, *answers):
        """None leaves a prompt open. Prompts beyond these are aborted."""
        self.requests, self._answers = [], list(answers)
        if not self._prompts:
            self._sit_down()

    def run(self, script, *answers):
        self.will_answer(*answers)
        return self.world.sandgate("run", "--", "bash", "-ec", script, timeout=110)

    def runs_quietly(self, script):
        done = self.run(script)
        assert (done.returncode, self.asked) == (0, []), done.stdout + done.stderr
        assert "[sandgate]" not in done.stderr
        return done.stdout

    @property
    def asked(self):
        return [(request["action"], request["target"]) for request in self.requests]

    def close(self):
        if self._prompts:
            self._prompts.terminate()
            self._reader.join()


def descendants(pid):
    """Each live launcher of `pid` and all below it, with its depth: 2 is a relay, and 3 a process 1."""
    rows = subprocess.run(
        ["ps", "-ewwo", "pid=,ppid=,stat=,args="], capture_output=True, text=True, errors="replace"
    ).stdout
    table = [row.split(None, 3) for row in rows.split("\n") if row]
    depths = {pid: 0}
    while found := {
        int(child): depths[int(parent)] + 1
        for child, parent, state, name in table
        if int(parent) in depths and int(child) not in depths and state[0] != "Z"
        # The same pytest process may also own a container engine.
        if int(parent) != pid or "sandbox_core.backends.bubblewrap" in name
    }:
        depths |= found
    del depths[pid]
    return depths


def unique_seconds():
    """A long time to sleep, by which the process can be found from outside."""
    return f"300.{uuid.uuid4().int % 10**12}"
