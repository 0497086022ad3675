"""The docker backend against plain `docker exec`, with the project in the view and bound."""

import collections
import contextlib
import functools
import os

from sandbox_core.backends.registry import kind_named
from sandbox_core.policy.settings import BackendSettings, ContainerSettings
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import interleaved, temporary_world
from tests.support import docker
from tests.support.any_backend import Bench, git

FILES = 1000
STATUS = "git -c core.preloadIndex=false status --short"
WORK = {
    "`true`": "true",
    # Each has an index of its own. As root they see different owners, and would outdate a shared one in turn.
    f"`git status` over {FILES:,} files": (
        f"export GIT_INDEX_FILE=/tmp/index; test -e /tmp/index || git add -A; {STATUS}"
    ),
    "The same, with an index that makes it read each file": (
        f"export GIT_INDEX_FILE=/tmp/stale GIT_OPTIONAL_LOCKS=0; "
        f"test -e /tmp/stale || git read-tree $(GIT_INDEX_FILE=/tmp/index git write-tree); {STATUS}"
    ),
    f"rg over {FILES:,} files": "rg -l needle .; true",
    f"Copying and removing {FILES:,} files": "cp -r src copy && rm -r copy",
}
TARGETS = {f"`git status` over {FILES:,} files": 3}


def measure():
    if not docker.POSSIBLE:
        return [Row(work, "ms", {SUBJECT: None}) for work in WORK]
    with docker.engine_with_image() as engine, temporary_world() as world, contextlib.ExitStack() as stack:
        engine.serve(world)
        for number in range(FILES):
            world.write(f"src/{number % 40}/{number}.txt", f"line {number}\n")
        git(world, "init", "-q")
        git(world, "add", "-A")
        container = ContainerSettings(image=docker.IMAGE, mount_cwd=True)
        benches = {}
        for name, without in ((SUBJECT, ""), ("bound", "fuse")):
            world.env["SANDGATE_WITHOUT"] = without
            benches[name] = Bench(world, BackendSettings(kind_named("docker"), container=container))
            stack.callback(benches[name].close)
        gatekeeper = benches[SUBJECT].gatekeeper()
        # The tests' gatekeeper remembers every check, which is no part of the cost.
        gatekeeper.checked = collections.deque(maxlen=1)
        owner = f"--user={os.getuid()}:{os.getgid()}"
        options = ("--detach", "--rm", "--network=none", owner, f"--volume={world.project}:/workspace")
        plain = engine.docker("run", *options, "--workdir=/workspace", docker.IMAGE, "sleep", "600")
        stack.callback(engine.docker, "kill", plain)

        def through(bench, script):
            result = bench.run(script, gatekeeper=gatekeeper)
            assert result.status == 0, result.stderr

        def row(work, script):
            contenders = {name: functools.partial(through, bench, script) for name, bench in benches.items()}
            contenders["docker exec"] = functools.partial(engine.docker, "exec", plain, "sh", "-c", script)
            return Row(work, "ms", interleaved(contenders, 5), "docker exec", TARGETS.get(work))

        return [row(work, script) for work, script in WORK.items()]
