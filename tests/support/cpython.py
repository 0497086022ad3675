"""CPython's own tests of file calls, run with a given folder as their working and temp folder."""

import json
import subprocess
from pathlib import Path

PYTHON = "/usr/bin/python3"
MODULES = ("test_os", "test_shutil", "test_tempfile", "test_fcntl", "test_mmap")

# The first write comes once the process is in the folder, so a grant finds it there.
_RUNNER = """
import json, os, sys, tempfile, unittest
from test import support

folder, modules = sys.argv[1], sys.argv[2:]
os.chdir(folder)
os.mkdir("temp")
os.environ["TMPDIR"] = folder + "/temp"
assert (os.getcwd(), tempfile.gettempdir()) == (folder, folder + "/temp")
support.use_resources, support.verbose = [], 0
passed, report = [], os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

class Result(unittest.TestResult):
    def addSuccess(self, test):
        passed.append(test.id())

result = Result()
unittest.defaultTestLoader.loadTestsFromNames("test." + name for name in modules).run(result)
others = {test.id(): why for test, why in result.errors + result.failures + result.skipped}
with report:
    json.dump({"passed": passed, "others": others}, report)
"""


def command(folder):
    """The folder must be there, and empty."""
    return [PYTHON, "-c", _RUNNER, str(folder), *MODULES]


def outcome(done):
    """The names of the cases that passed, and why each of the others failed or was skipped."""
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def in_plain_bubblewrap(world, folder):
    places = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", folder, folder]
    options = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return outcome(subprocess.run(["bwrap", *places, *options, *command(folder)], env=world.env, **pipes))


def in_sandgate(world, folder):
    return outcome(world.sandgate("run", "--", *command(folder), timeout=300))


def lost(plain, sandboxed):
    """The cases that pass only in plain bubblewrap, each with what became of it."""
    names = sorted(set(plain["passed"]) - set(sandboxed["passed"]))
    return {name: sandboxed["others"].get(name, "A subtest failed, or it did not run.") for name in names}


def granting(folder):
    """An `Answerer`'s choice: yes to what is in that folder, and no to all else."""
    return lambda prompt: "session" if Path(prompt["target"]).is_relative_to(folder) else "abort"
