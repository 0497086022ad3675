"""Commands under a real backend with a guard, with a scripted gatekeeper in place of the session."""

import contextlib
import fcntl
import os
import sys
import tempfile
import textwrap

from sandbox_core.backends.base import Command
from sandbox_core.backends.landlock.backend import LandlockBackend
from sandbox_core.changes.recorder import NO_RECORDER
from sandbox_core.host.environment import command_environment
from sandbox_core.linux import syscalls
from sandbox_core.locations import Locations
from sandbox_core.policy.settings import BackendSettings
from tests.support.policies import ScriptedGatekeeper, make_policy
from tests.support.world import TOOLS, eventually

PYTHON = os.path.realpath(sys.executable)
# Prints "ok", or the name of the error.
PRELUDE = """
import ctypes, errno, os, socket, sys, threading, time
def attempt(action, *arguments, **options):
    try:
        action(*arguments, **options)
    except OSError as error:
        print(errno.errorcode[error.errno], flush=True)
    else:
        print("ok", flush=True)
libc = ctypes.CDLL(None, use_errno=True)
def raw(number, *arguments):
    widened = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    if (result := libc.syscall(ctypes.c_long(number), *widened)) < 0:
        raise OSError(ctypes.get_errno(), "")
    return result
"""


def make_backend(kind, locations):
    if kind == "bubblewrap in python":
        kind, locations = (
            "bubblewrap",
            Locations(locations.project, {**locations.environ, "SANDGATE_WITHOUT": "native"}),
        )
    if kind == "bubblewrap":
        from sandbox_core.backends.bubblewrap.backend import create

        return create(locations, BackendSettings())
    if kind == "landlock":
        return LandlockBackend(locations, syscalls.landlock_version(), borrows=True)
    # Linux 5.19 in a container: no signal scope, no network rules and no pidfd_getfd.
    assert kind == "oldest landlock"
    return LandlockBackend(locations, 2, borrows=False)


class Running:
    def __init__(self, process, gatekeeper, output):
        self.process, self.gatekeeper, self._output = process, gatekeeper, output

    @property
    def output(self):
        return os.pread(self._output.fileno(), 1 << 20, 0).decode(errors="replace")

    @property
    def words(self):
        return self.output.split()

    @property
    def status(self):
        return self.process.exited.result(60)

    def finish(self):
        self.process.exited.result(60)
        return self

    def question(self):
        """The request that the command is held at."""
        eventually(lambda: self.gatekeeper.waiting or self.process.exited.done(), what="a prompt")
        assert self.gatekeeper.waiting, self.output
        return self.gatekeeper.waiting[0][0]


class Box:
    """With `ask=False`, every prompt is aborted at once."""

    def __init__(self, world, kind):
        self.world, self.kind = world, kind
        self.backend = make_backend(kind, world.locations)
        self._files = contextlib.ExitStack()

    def policy(self, allow_read=(), **rules):
        return make_policy(self.world, allow_read=(".", sys.base_prefix, TOOLS.parent, *allow_read), **rules)

    def start(self, *argv, ask=True, stdio=None, terminal=False, recorder=NO_RECORDER, **rules):
        gatekeeper = ScriptedGatekeeper(self.policy(**rules), abort_all=not ask)
        gatekeeper.recorder = recorder
        output = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        fcntl.fcntl(output, fcntl.F_SETFL, os.O_APPEND)
        env = command_environment(gatekeeper.policy, self.world.env)
        with open(os.devnull, "rb") as nothing:
            stdio = stdio or (nothing.fileno(), output.fileno(), output.fileno())
            command = Command(tuple(map(str, argv)), str(self.world.project), env, *stdio, terminal)
            return Running(self.backend.start(command, gatekeeper), gatekeeper, output)

    def start_shell(self, script, **options):
        return self.start("sh", "-c", script, **options)

    def start_python(self, code, **options):
        return self.start(PYTHON, "-S", "-c", PRELUDE + textwrap.dedent(code), **options)

    def shell(self, script, **options):
        return self.start_shell(script, ask=False, **options).finish()

    def python(self, code, **options):
        return self.start_python(code, ask=False, **options).finish()

    def forget_output(self):
        self._files.close()

    def close(self):
        self.backend.close()
        self._files.close()
