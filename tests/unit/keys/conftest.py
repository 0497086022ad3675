import contextlib
import socket
from dataclasses import replace

import pytest

from sandbox_core.network.service import NetworkService
from sandbox_core.policy.types import Outcome
from tests.support.policies import ScriptedGatekeeper, make_policy


class Agreeing(ScriptedGatekeeper):
    """The user answers every prompt with `once`."""

    def ask(self, request, program=None, detail=None):
        future = super().ask(request, program, detail)
        if not future.done():
            future.set_result(replace(self.check(request), outcome=Outcome.ALLOW))
        return future


@pytest.fixture
def attach(world):
    """`attach(variable)` connects to the agent that a command finds there, and gives its gatekeeper too."""
    with contextlib.closing(NetworkService(None)) as network, contextlib.ExitStack() as opened:

        def connect(variable, **rules):
            gatekeeper = Agreeing(make_policy(world, **rules))
            client = opened.enter_context(socket.socket(socket.AF_UNIX))
            client.settimeout(20)
            client.connect(network.attach(gatekeeper, world.env, with_keys=True).env[variable])
            return client, gatekeeper

        yield connect
