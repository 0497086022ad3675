"""Searching a folder that is granted while the search waits. The prompt is answered at once."""

from itertools import count

from sandbox_core import Answer
from tests.benchmarks.contenders import PLAIN, as_libraries
from tests.benchmarks.report import Row
from tests.benchmarks.timing import interleaved, temporary_world

ROUNDS = 9


def _row(files):
    asked, names = [], count()

    def approve(prompt):
        asked.append(prompt.rule)
        return Answer.SESSION

    with temporary_world() as world, as_libraries(world, approver=approve) as runners:
        folder = world.home / "data/start"
        for number in range(files):
            world.write(folder / f"d{number // 25}/f{number}.txt", "text\n" * 100)

        def rename():
            """No earlier grant covers the new name."""
            nonlocal folder
            folder = folder.rename(folder.with_name(str(next(names))))

        def search(runner):
            return lambda: runner(["sh", "-c", 'rg -q missing "$0"; [ $? = 1 ]', str(folder)])

        times = interleaved(
            {name: runner and search(runner) for name, runner in runners.items()}, ROUNDS, rename
        )
    assert len(asked) == ROUNDS + 1, f"Each search should ask once: {asked}"
    return Row(f"rg over {files:,} files in a folder granted mid-command", "ms", times, PLAIN, 2)


def measure():
    return [_row(2000), _row(20_000)]
