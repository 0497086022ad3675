"""A temporary user: a home, a project, a folder outside both, and their own sessions."""

import contextlib
import glob
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from sandbox_core.locations import Locations
from sandbox_core.protocol.client import Client

REPOSITORY = Path(__file__).resolve().parents[2]
TOOLS = REPOSITORY / ".tools" / "bin"
# The install check points this at a copy outside the checkout.
INSTALLED_COPY = os.environ.get("SANDGATE_TEST_COMMAND")
SANDGATE = INSTALLED_COPY or str(Path(sys.executable).parent / "sandgate")


def eventually(condition, seconds=20, what="the condition"):
    """Poll until `condition()` is truthy, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def alive(pid):
    if sys.platform == "linux":
        # Tests poll this, and `ps` reads the whole process table each time.
        try:
            state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
        except (FileNotFoundError, ProcessLookupError):
            return False
    else:
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


class World:
    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home = self.root / "home"
        self.project = self.home / "work" / "project"
        self.outside = self.root / "outside"
        for folder in (self.project, self.outside, self.root / "tmp"):
            folder.mkdir(parents=True)
        (self.root / "run").mkdir(mode=0o700)
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join([str(TOOLS), "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin"]),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "XDG_RUNTIME_DIR": str(self.root / "run"),
            "SANDGATE_TMPDIR": str(self.root / "tmp"),
        }
        self.session_forker = None
        self._children = []

    @property
    def locations(self):
        return Locations(self.project, dict(self.env))

    def write(self, path, text=""):
        """Create a file and its folders. A relative path starts at the project."""
        path = self.project / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def configure(self, **settings):
        """Replace the global config, which needs no trust."""
        path = Path(self.locations.global_config)
        os.replace(self.write(path.with_suffix(".new"), json.dumps(settings, indent=2)), path)
        return path

    def prepare_session(self, env=None):
        """Spare the next client a session's slow start, if this world has a way to."""
        if self.session_forker and not self.session_pids():
            self.session_forker.start(Locations(self.project, {**self.env, **(env or {})}))

    def _prepare_for(self, args, env, cwd):
        if args[:1] in (("run",), ("prompts",)) and "--project" not in args and cwd == self.project:
            self.prepare_session(env)

    def status(self):
        """What the running session says of itself. This is much cheaper to poll than `sandgate status`."""
        with Client.attach(self.locations, "cli") as client:
            return client.call("status")

    def sandgate(self, *args, env=None, **options):
        """Run the real command line to its end."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options = {"cwd": self.project, "text": True, "timeout": 60, "capture_output": True, **options}
        self._prepare_for(args, env, options["cwd"])
        return subprocess.run([SANDGATE, *map(str, args)], env={**self.env, **(env or {})}, **options)

    def start(self, *args, env=None, **options):
        """Start the real command line with pipes. It is ended with the test."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.project, "text": True, **pipes, **options}
        self._prepare_for(args, env, options["cwd"])
        child = subprocess.Popen([SANDGATE, *map(str, args)], env={**self.env, **(env or {})}, **options)
        self._children.append(child)
        return child

    def shell(self, script, *flags, **options):
        return self.sandgate("run", *flags, "--", "sh", "-c", script, **options)

    def session_pids(self):
        records = glob.glob("run/sandgate/*/session.json", root_dir=self.root)
        pids = []
        for record in records:
            with contextlib.suppress(OSError, ValueError):
                pids.append(json.loads((self.root / record).read_text())["pid"])
        return [pid for pid in pids if alive(pid)]

    def close(self):
        for child in self._children:
            with child:
                child.kill()
        for pid in self.session_pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
            eventually(lambda pid=pid: not alive(pid), what="the session to stop")
