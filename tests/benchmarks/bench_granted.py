"""Searching a folder that is granted while the search waits. The prompt is answered at once."""

import subprocess
from itertools import count

from sandbox_core import Answer
from tests.benchmarks.contenders import PLAIN, as_libraries
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import interleaved, temporary_world

ROUNDS = 7


def _row(files):
    asked, names = [], count()

    def approve(prompt):
        asked.append(prompt.rule)
        return Answer.SESSION

    with temporary_world() as world, as_libraries(world, approver=approve) as runners:
        original = folder = world.home / "data/original"
        for number in range(files):
            world.write(original / f"d{number // 25}/f{number}.txt", "text\n" * 100)

        def another_folder():
            """No earlier grant covers it. The last one's new sandbox is built before the timing starts."""
            nonlocal folder
            folder = original.with_name(str(next(names)))
            subprocess.run(["cp", "-al", original, folder], check=True)
            runners[SUBJECT](["true"])

        def search(runner):
            return lambda: runner(["sh", "-c", 'rg -q missing "$0"; [ $? = 1 ]', str(folder)])

        times = interleaved(
            {name: runner and search(runner) for name, runner in runners.items()}, ROUNDS, another_folder
        )
    assert len(asked) == ROUNDS + 1, f"Each search should ask once: {asked}"
    return Row(f"rg over {files:,} files in a folder granted mid-command", "ms", times, PLAIN, 2)


def measure():
    return [_row(2000), _row(20_000)]
