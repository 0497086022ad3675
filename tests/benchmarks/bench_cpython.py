"""CPython's own tests of file calls: the cases that pass in plain bubblewrap and not in Sandgate."""

import contextlib
import json
import sys
import textwrap

from sandbox_core.policy.text import visible
from tests.benchmarks.day.machine import run_on_new_machine
from tests.benchmarks.report import SUBJECT, Row
from tests.support import cpython
from tests.support.answering import Answerer
from tests.support.world import World

STRICT = True


def _compare(world):
    plain, project, granted = world.root / "plain", world.project / "cases", world.home / "data/cases"
    for folder in (plain, project, granted):
        folder.mkdir(parents=True)
    expected = cpython.in_plain_bubblewrap(world, plain)
    with Answerer(world, cpython.granting(granted)) as user:
        for place, folder in (("in the project", project), ("in a folder granted mid-command", granted)):
            lost = cpython.lost(expected, cpython.in_sandgate(world, folder))
            yield place, len(expected["passed"]), lost, user.take()


def measure():
    rows = []
    for place, cases, lost, prompts in map(json.loads, run_on_new_machine(__name__)):
        print(f"{len(lost)} of {cases} cases lost {place}")
        for prompt in prompts:
            print(visible(f"    asked: {prompt['action']} {prompt['target']}"))
        for name, why in lost.items():
            print(f"    {name}: {visible(textwrap.shorten(why.splitlines()[-1], 200))}")
        print(flush=True)
        passed = {"bubblewrap": cases, SUBJECT: cases - len(lost)}
        rows.append(Row(f"Cases passed {place}", "", passed, at_least=cases))
    return rows


if __name__ == "__main__":
    with contextlib.closing(World(sys.argv[1])) as new_user:
        del new_user.env["SANDGATE_TMPDIR"]
        for result in _compare(new_user):
            print(json.dumps(result), flush=True)
