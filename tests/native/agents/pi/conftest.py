import json
import threading

import pytest

from tests.support.pi import Pi
from tests.support.world import eventually


@pytest.fixture
def pi(world, pi_cache):
    with Pi(world, cache=pi_cache) as driver:
        yield driver


class Approver:
    """`sandgate prompts`, which takes the panel's place."""

    def __init__(self, world):
        self._process = world.start("prompts")
        assert json.loads(self._process.stdout.readline()) == {"event": "ready"}
        self.requests = []
        self._taken = 0
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self._process.stdout:
            if (event := json.loads(line))["event"] == "request":
                self.requests.append(event)

    def next(self):
        request = eventually(lambda: self.requests[self._taken :], 60, "a prompt")[0]
        self._taken += 1
        return request

    def answer(self, answer, **fields):
        request = self.next()
        print(
            json.dumps({"id": request["id"], "answer": answer, **fields}),
            file=self._process.stdin,
            flush=True,
        )
        return request


@pytest.fixture
def approver(world):
    return Approver(world)
