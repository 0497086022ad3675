"""Runs in a network namespace that has only loopback: the scripted model, and the agent that calls it.

It talks to the test in JSON lines. Before each step it waits for a line, so the test can act in between.
"""

import json
import subprocess
import sys
import tempfile

from tests.support.agents.model import Model

# The namespace is new, so no port in it is taken.
PORT = 8123


def main():
    job = json.loads(sys.stdin.readline())

    def before(step):
        print(json.dumps({"step": step}), flush=True)
        sys.stdin.readline()

    model = Model(PORT, job["script"], before)
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        with subprocess.Popen(job["argv"], env=job["env"], cwd=job["cwd"], **streams) as agent:
            try:
                agent.wait(job["seconds"])
            except subprocess.TimeoutExpired:
                agent.terminate()
        output.seek(0)
        ending = {"status": agent.returncode, "output": output.read(), "request": model.first_request}
    ending["told"] = [model.told.get(step) for step in range(len(model.script))]
    print(json.dumps(ending), flush=True)


if __name__ == "__main__":
    routes = open("/proc/net/route").readlines()[1:]  # noqa: SIM115
    assert not routes, "the agent could reach other hosts"
    main()
