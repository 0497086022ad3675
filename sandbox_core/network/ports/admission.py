"""Judging a plain `connect()` that the guard is holding."""

import contextlib
import threading
from concurrent.futures import Future, InvalidStateError

from ...errors import UsageError
from ...faults import log_fault, logged
from ...policy.network_hosts import endpoint, is_loopback, normal_host
from ...policy.types import Decision
from ..callers import NetworkCaller
from ..explanations import went_direct
from .host_relays import Ticket, host_request
from .loopback import PrivateLoopback, SharedLoopback


def settled(answer: bool) -> Future[bool]:
    future: Future[bool] = Future()
    future.set_result(answer)
    return future


ADMITTED = settled(True)


def admit(
    loopback: PrivateLoopback | SharedLoopback,
    caller: NetworkCaller,
    address: str,
    port: int,
    program: str | None,
) -> Future[bool]:
    try:
        address = normal_host(address)
        if not is_loopback(address):
            caller.gatekeeper.remark(went_direct(program, endpoint(address, port)))
            return settled(False)
        if loopback.sandbox_serves(caller, [address], port):
            return settled(True)
    except UsageError:
        return settled(False)
    except OSError:
        log_fault("looking for a server in the sandbox")
        return settled(False)
    if not loopback.host_may_serve([address], port):
        # Scripts poll for a server that is still starting. That must fail as usual, not ask.
        return settled(not caller.private and caller.allows(host_request(address, port)))
    return _ask_for_host_port(loopback, caller, address, port, program)


def _ask_for_host_port(
    loopback: PrivateLoopback | SharedLoopback,
    caller: NetworkCaller,
    address: str,
    port: int,
    program: str | None,
) -> Future[bool]:
    request, asked_under = host_request(address, port), caller.gatekeeper.policy
    question = caller.ask(request, program)
    verdict: Future[bool] = Future()

    def open_the_way() -> bool:
        if question.cancelled() or not question.result().allowed or verdict.cancelled():
            return False
        try:
            ticket = Ticket(caller, caller.revocation_check(request, asked_under), program)
            loopback.expect(address, port, ticket)
        except OSError as error:
            caller.gatekeeper.remark(f"{request.target} is allowed, but cannot be relayed: {error.strerror}.")
            return False
        return True

    def conclude() -> None:
        allowed = False
        with logged("admitting a connection"):
            allowed = open_the_way()
        # The guard may have withdrawn the call meanwhile.
        with contextlib.suppress(InvalidStateError):
            verdict.set_result(allowed)

    def on_answer(_: Future[Decision]) -> None:
        # The answering thread must not wait for the namespace.
        threading.Thread(target=conclude, name="network-admit", daemon=True).start()

    if question.done():
        conclude()
    else:
        question.add_done_callback(on_answer)
        verdict.add_done_callback(lambda _: question.cancel())
    return verdict
