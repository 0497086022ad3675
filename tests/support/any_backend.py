"""Runs commands on a real backend of any kind, with no session."""

import os
import secrets
import subprocess
import tempfile
from dataclasses import dataclass

from sandbox_core.backends import select
from sandbox_core.backends.base import Command
from sandbox_core.host.environment import command_environment
from sandbox_core.locations import make_private_folder
from tests.support.policies import ScriptedGatekeeper, make_policy

PATIENCE = 60


class Sleeper:
    """A `sleep` command that the host can tell from every other."""

    def __init__(self):
        self.seconds = f"300.{secrets.randbelow(10**9):09}"

    def __str__(self):
        return f"sleep {self.seconds}"

    def count(self):
        listing = subprocess.run(["ps", "-A", "-ww", "-o", "args="], capture_output=True, errors="replace")
        commands = (line.split() for line in listing.stdout.splitlines())
        return sum(len(words) == 2 and words[1] == self.seconds for words in commands)


def git(world, *arguments):
    options = {"cwd": world.project, "env": world.env, "capture_output": True, "text": True}
    return subprocess.run(["git", *arguments], check=True, **options).stdout


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    gatekeeper: ScriptedGatekeeper


class Running:
    def __init__(self, backend, argv, gatekeeper, world, stdin=b"", env=None, cwd=None, **fields):
        self.gatekeeper = gatekeeper
        self._files = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115
        os.pwrite(self._files[0].fileno(), stdin, 0)
        env = command_environment(gatekeeper.policy, {**world.env, **(env or {})})
        descriptors = [file.fileno() for file in self._files]
        command = Command(tuple(map(str, argv)), str(cwd or world.project), env, *descriptors, **fields)
        self.process = backend.start(command, gatekeeper)

    def output(self, stream=1):
        return os.pread(self._files[stream].fileno(), 1 << 26, 0).decode(errors="surrogateescape")

    def result(self):
        status = self.process.exited.result(PATIENCE)
        return Result(status, self.output(1), self.output(2), self.gatekeeper)

    def close(self):
        for file in self._files:
            file.close()


class Bench:
    def __init__(self, world, settings):
        self.world, self.settings = world, settings
        locations = world.locations
        for folder in (locations.runtime_root, locations.session_dir):
            make_private_folder(folder)
        self.backend = select.create(locations, settings)
        self._started = []

    def probe(self):
        return select.probe(self.world.locations, self.settings)

    def policy(self, **rules):
        return make_policy(self.world, **{"backend": self.settings, **rules})

    def gatekeeper(self, *, waits=False, **rules):
        """Its prompts are aborted at once, unless it `waits`."""
        return ScriptedGatekeeper(self.policy(**rules), abort_all=not waits)

    def start(self, script, *arguments, gatekeeper=None, **options):
        """`script` is for `sh -c`, or else a whole list of arguments."""
        argv = ["sh", "-c", script, "sh", *arguments] if isinstance(script, str) else script
        self._started.append(
            Running(self.backend, argv, gatekeeper or self.gatekeeper(), self.world, **options)
        )
        return self._started[-1]

    def run(self, script, *arguments, **options):
        return self.start(script, *arguments, **options).result()

    def close(self):
        self.backend.close()
        for running in self._started:
            running.close()
