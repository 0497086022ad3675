"""One connection from a hook or a shell, and what the session keeps of that agent between them."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ...errors import RefusedError
from ...protocol.requests import Run
from ...session.approval.findings import environment_of
from ...session.clients.peers import Peer, is_running
from ...session.server.call import Call
from ...wording.refusals import footer
from .launches import LAUNCH_VARIABLE, Launch
from .messages import Shell, ShellResult
from .own_writes import OwnWrites
from .processes import Process, agent_above
from .scripts import Scripts

if TYPE_CHECKING:
    from .agent import HookedAgent

_REMEMBERED_COMMANDS = 256


@dataclass
class _Memory:
    launch: str | None = None
    # The commands that the hook has seen, each with the seconds that it may run.
    announced: dict[str, float | None] = field(default_factory=dict)
    own_writes: OwnWrites = field(default_factory=OwnWrites)


# By the agent's process.
_memories: dict[int, _Memory] = {}
_lock = threading.Lock()


class Visit:
    def __init__(self, call: Call, agent: HookedAgent, launch: str | None, pid: int | None) -> None:
        self.call = call
        self.agent = agent
        self.locations = call.session.locations
        self.scripts = Scripts(self.locations, agent.name)
        self._pid = pid or self.process.pid
        with _lock:
            if self._pid not in _memories:
                for ended in [other for other in _memories if not is_running(other)]:
                    _memories.pop(ended).own_writes.close()
            self._memory = _memories.setdefault(self._pid, _Memory(launch))
        self.own_writes = self._memory.own_writes

    @cached_property
    def process(self) -> Process:
        """The one that made this call. A launcher's may be a script that started it."""
        return agent_above(self.call.peer.pid)

    @cached_property
    def environ(self) -> dict[str, str]:
        """As the agent was started, before a project's settings could add to it."""
        return environment_of(self._pid) or self.locations.environ

    @property
    def launch(self) -> str:
        """The name by which the shell finds this project and these flags."""
        with _lock:
            if self._memory.launch is None:
                self._memory.launch = Launch.begin(self.locations, self.agent.name, self._pid, []).name
            return self._memory.launch

    def arrive(self, readable: Iterable[str]) -> None:
        """Call this before anything reads the client's policy."""
        peer = self.call.peer
        peer.agent_paths, peer.gaps = tuple(readable), self.agent.gaps
        resident, policies = self._resident, self.call.session.policies
        # So it keeps what was switched, and is not told the same thing after every command.
        peer.switched, peer.lapses_told = resident.switched, resident.lapses_told
        policies.forget(peer)
        if peer.agent_paths and resident.agent_paths != peer.agent_paths:
            resident.agent_paths = peer.agent_paths
            policies.forget(resident)

    @property
    def _resident(self) -> Peer:
        return self.call.session.residents.resident_for(self.call.peer, self._pid)

    def require_host(self) -> None:
        policy = self.call.session.policies.of(self.call.peer)
        if policy.confined and policy.backend.kind.in_container:
            raise RefusedError(
                f"{self.agent.title} opens files on the host, so it cannot use the container backend. "
                "Choose another with --backend."
            )

    def announce(self, command: str, seconds: float | None) -> None:
        """The shell gets only a command's text. Its limit applies there, where waiting does not count."""
        with _lock:
            announced = self._memory.announced
            announced.pop(command, None)
            announced[command] = seconds
            if len(announced) > _REMEMBERED_COMMANDS:
                del announced[next(iter(announced))]

    def was_announced(self, command: str) -> bool:
        return command in self._memory.announced

    def run(self, asked: Shell, script: str, command: str, *, is_server: bool = False) -> ShellResult:
        """`command` is the model's, and `script` has the agent's own code around it."""
        hidden = ("_", LAUNCH_VARIABLE, *self.agent.private_variables)
        seconds = self._memory.announced.get(command)
        fields = {
            "argv": [self._shell(), "-c", script],
            "label": command,
            "cwd": asked.cwd,
            "env": {name: value for name, value in asked.env.items() if name not in hidden},
            "timeout": seconds,
            "descriptors": asked.descriptors,
            "terminal": asked.terminal,
            "report_refusals": is_server,
        }
        result = self.call.invoke(Run.from_wire(fields))
        self._resident.lapses_told = self.call.peer.lapses_told
        if result.timed_out:
            result.footer += (
                f"[sandgate] The command was ended after {seconds:g} seconds, not counting the wait for "
                "answers. Give it a longer timeout, or run it in the background.\n"
            )
        if not is_server:
            result.footer += footer(self.call.session.residents.take_news(self._pid))
        return ShellResult(**dict(result))

    def _shell(self) -> str:
        """The one that the agent would have used, so that its own code and the model's habits fit."""
        for variable in self.agent.shell_variables:
            shell = self.environ.get(variable, "")
            if os.path.isabs(shell) and os.path.basename(shell) in ("bash", "zsh"):
                return shell
        return "/bin/bash" if os.access("/bin/bash", os.X_OK) else "bash"
