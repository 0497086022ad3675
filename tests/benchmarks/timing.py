"""Timing contenders against each other on a machine that may be busy with something else."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from subprocess import run

from tests.support.world import World


def interleaved(
    contenders: Mapping[str, Callable[[], object] | None],
    rounds: int,
    before_each: Callable[[], object] = lambda: None,
) -> dict[str, float | None]:
    """Each one's median time in milliseconds, after one run to warm up. None stays None.

    They take turns, and each round starts with another, so that load and caches treat all alike.
    """
    names = [name for name, work in contenders.items() if work]
    samples = {name: [] for name in names}
    for turn in range(rounds + 1):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            before_each()
            started = time.perf_counter()
            contenders[name]()
            samples[name].append((time.perf_counter() - started) * 1000)
    return {name: statistics.median(samples[name][1:]) if name in samples else None for name in contenders}


@contextmanager
def temporary_world() -> Iterator[World]:
    world = World(tempfile.mkdtemp(prefix="sg-", dir="/tmp"))
    try:
        yield world
    finally:
        world.close()
        run(["rm", "-rf", world.root])
