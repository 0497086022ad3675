"""A config of 10,000 rules: the time to load it, and to make one decision with it."""

import json
import time

from sandbox_core.config.flags import Options
from sandbox_core.policy.decide import decide
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import temporary_world
from tests.support.configs import Configs

RULES = 10_000
REQUESTS = {
    "a read in the project": ("read", "src/package/module/file.py"),
    "a write in the project": ("write", "src/package/module/file.py"),
    "a write that a glob denies": ("write", "src/package/file.kind500"),
    "a read elsewhere": ("read", "/srv/unlisted/folder/file.txt"),
    "a connection": ("connect", "a.host500.example.com"),
}


def large_config():
    """Half plain paths, three tenths globs and bare names, and a fifth hosts."""
    tenth = range(RULES // 10)
    return {
        "filesystem": {
            "allowRead": [f"{top}/set{n}/data" for n in tenth for top in ("/srv", "~/reference")],
            "allowWrite": [".", *(f"{top}/tool{n}" for n in tenth for top in ("~/.cache", "./out"))],
            "denyRead": [entry for n in tenth for entry in (f"./private/{n}", f"secret{n}.txt")],
            "denyWrite": [entry for n in tenth for entry in (f"*.kind{n}", f"**/generated{n}/*.lock")],
        },
        "network": {
            "allowedDomains": [f"*.host{n}.example.com" for n in tenth],
            "deniedDomains": [f"bad{n}.example.com" for n in tenth],
        },
    }


def fastest(work, rounds, repeats=1):
    """Seconds for one call, in the round that other processes disturbed least."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        times.append((time.perf_counter() - start) / repeats)
    return min(times)


def measure() -> list[Row]:
    rows = []
    with temporary_world() as world:
        configs = Configs(world)
        for scope in ("global", "project"):
            configs.paths["global"].unlink(missing_ok=True)
            configs.put(scope, json.dumps(large_config(), indent=2))
            if configs.waiting():
                configs.trust()
            seconds = fastest(lambda: configs.store().policy(Options()), rounds=5)
            rows.append(
                Row(
                    f"Load {RULES:,} rules from the {scope} file",
                    "ms",
                    {SUBJECT: seconds * 1e3},
                    at_most=1000,
                )
            )
        policy = configs.policy()
        for name, (action, target) in REQUESTS.items():
            request = configs.request(action, target)
            seconds = fastest(lambda request=request: decide(policy, request), rounds=50, repeats=40)
            rows.append(
                Row(f"Decide {name}, with {RULES:,} rules", "µs", {SUBJECT: seconds * 1e6}, at_most=50)
            )
    return rows
