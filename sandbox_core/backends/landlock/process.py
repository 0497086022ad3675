"""One command under Landlock, followed through its supervisor."""

import contextlib
import socket
import threading

from ...errors import BackendError
from ...faults import log_fault
from ...limits.meter import Meter
from ...linux.guard.outlived import for_each, outlived_writes
from ...linux.guard.proc import all_processes, ancestors
from ...linux.guard.service import Guard
from ...linux.meters import TreeMeter
from ...network.base import CommandNetwork
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.network import shares_host_network
from ...policy.types import Action, Request
from ..base import Process
from .reads import ReadPlan, plan_reads
from .spawner_client import MAX_MESSAGE, Started


class LandlockProcess(Process):
    def __init__(
        self, started: Started, guard: Guard, network: CommandNetwork, policy: Policy, reads: ReadPlan
    ) -> None:
        super().__init__()
        self._channel, self._supervisor = started.channel, started.supervisor
        self._guard = guard
        self._network = network
        self._shares_network = shares_host_network(policy)
        self._reads = reads
        self._lock = threading.Lock()
        threading.Thread(target=self._follow, name="landlock command", daemon=True).start()

    def signal(self, number: int) -> None:
        # Once the command has ended, the channel is hung up or closed.
        with self._lock, contextlib.suppress(OSError):
            self._channel.send(b"%d" % number, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def kill(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    def meter(self) -> Meter:
        return TreeMeter(self._supervisor)

    def outlived_access(self, policy: Policy) -> list[str]:
        split = set(plan_reads(policy).split)
        lost = [
            path
            for path in self._reads.granted
            if path in split or not decide(policy, Request(Action.READ, path)).allowed
        ]
        sentences = for_each("It can still read all of {}.", lost)
        if self._shares_network and not shares_host_network(policy):
            sentences.append("It still has the host's network.")
        processes = (pid for pid in all_processes() if self._supervisor in ancestors(pid))
        return sentences + outlived_writes(policy, processes)

    def _follow(self) -> None:
        try:
            while message := self._receive():
                if message.startswith(b"exited "):
                    self.exited.set_result(int(message.split()[1]))
        except Exception:  # noqa: BLE001
            log_fault("following a command")
        finally:
            self._guard.close()
            self._network.close()
            with self._lock:
                self._channel.close()
            if not self.exited.done():
                self.exited.set_exception(BackendError("The command's supervisor was ended. Run it again."))
            self.ended.set_result(None)

    def _receive(self) -> bytes:
        try:
            return self._channel.recv(MAX_MESSAGE)
        except ConnectionResetError:  # It left without reading a signal. What it sent is still there.
            return self._channel.recv(MAX_MESSAGE)
