"""Drives any of the real agents through a script, where only loopback can be reached."""

import json
import subprocess
import sys
from dataclasses import dataclass

from tests.support.agents.profiles import PROFILES
from tests.support.world import REPOSITORY, SANDGATE

_ONLY_LOOPBACK = ("bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent")
_PROGRAMS = REPOSITORY / ".tools/agents/node_modules/.bin"


@dataclass
class Ending:
    status: int
    # The agent's own stdout and stderr.
    output: str
    # The first that the model got.
    request: dict | None
    # What the model was told of each call. None if it was never made.
    told: list[str | None]


class Driver:
    def __init__(self, world, name):
        self.world, self.name, self.profile = world, name, PROFILES[name]
        self.env = {**world.env, "SHELL": "/bin/bash", "TMPDIR": str(world.root / "tmp")}
        self.env["PATH"] = f"{_PROGRAMS}:{world.env['PATH']}"
        self.env |= self.profile.prepare(world)

    def __getattr__(self, name):
        """`shell`, `read` and the others, which spell a call."""
        return getattr(self.profile, name)

    def sandgate(self, *args):
        """What a subcommand prints, for those that start an agent to ask it something."""
        options = {"env": self.env, "cwd": self.world.project, "stdin": subprocess.DEVNULL, "text": True}
        return subprocess.check_output([*_ONLY_LOOPBACK, SANDGATE, *args], **options)

    def run(self, *steps, flags=(), plain=False):
        """A step is a call, or a function to run before the next call. `plain` leaves out `sandgate`."""
        script, between = [], {}
        for step in steps:
            if callable(step):
                between.setdefault(len(script), []).append(step)
            else:
                script.append(step)
        argv = [*(() if plain else (SANDGATE,)), self.name, *map(str, flags), *self.arguments]
        job = {"argv": argv, "env": self.env, "cwd": str(self.world.project), "script": script, "seconds": 90}
        self.world.prepare_session(self.env)
        self.world.sandgate("run", "--", "true")  # The session belongs outside the namespace.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        inside = [*_ONLY_LOOPBACK, sys.executable, "-m", "tests.support.agents.isolated"]
        with subprocess.Popen(inside, cwd=REPOSITORY, **pipes) as runner:
            try:
                print(json.dumps(job), file=runner.stdin, flush=True)
                while "step" in (message := json.loads(runner.stdout.readline())):
                    for action in between.get(message["step"], ()):
                        action()
                    print(file=runner.stdin, flush=True)
            finally:
                runner.kill()
        return Ending(**message)
