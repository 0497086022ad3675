"""Starts real sessions quickly, by forking a process that has loaded their code and models already.

Importing takes most of the time that a session needs to start, and hundreds of tests need one each.
The fork runs the daemon's own `main`, so every test still has a new session to itself.
"""

import gc
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import threading
import traceback

PRELOADED = (
    *("daemon", "session", "agents", "changes", "credentials", "network"),
    *("backends.bubblewrap.backend", "backends.landlock.backend"),
)


class SessionForker:
    def __init__(self):
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-I", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd="/",
            env={"LANG": "C.UTF-8"},
            text=True,
        )

    def start(self, locations):
        """Return what the session reports. If it gave up, its first client will meet the same fault."""
        with self._lock:
            print(json.dumps([locations.project, locations.environ]), file=self._process.stdin, flush=True)
            return json.loads(self._process.stdout.readline())

    def close(self):
        self._process.communicate()


def _preload(name):
    for child in pkgutil.iter_modules(getattr(importlib.import_module(name), "__path__", [])):
        _preload(f"{name}.{child.name}")


def _build_models(base):
    """A session builds each when it is first used."""
    for model in base.__subclasses__():
        if model.__module__.startswith("sandbox_core"):
            model.model_rebuild()
        _build_models(model)


def _become_session(project, environ, report):
    """With what `sandbox_core.protocol.startup` gives a session."""
    from sandbox_core import daemon
    from sandbox_core.locations import Locations, make_private_folder

    os.setsid()
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(report, 1)
    os.dup2(report, 2)
    os.close(report)
    os.environ.clear()
    os.environ.update({name: value for name, value in environ.items() if name != "PI_SANDBOX_LEVEL"})
    sys.argv[1:] = [project]
    make_private_folder(Locations(project).runtime_root)
    daemon.main()


def _serve():
    for name in PRELOADED:
        _preload(f"sandbox_core.{name}")
    _build_models(importlib.import_module("pydantic").BaseModel)
    # A collection in a fork would copy every page that it looks at.
    gc.freeze()
    for line in sys.stdin:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                os.close(reading)
                _become_session(*json.loads(line), writing)
            except Exception:  # noqa: BLE001
                traceback.print_exc()
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, errors="replace") as report:
            print(json.dumps(report.read()), flush=True)
        os.waitpid(child, 0)


if __name__ == "__main__":
    _serve()
