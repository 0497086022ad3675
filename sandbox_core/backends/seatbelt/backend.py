"""The macOS backend. Each command gets a profile of its own, which cannot change while it runs."""

import os
import subprocess
import threading
import time
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import replace

from ...checks import Check
from ...errors import BackendError, SandgateError
from ...faults import logged
from ...gatekeeper import Gatekeeper
from ...limits.meter import Meter
from ...locations import Locations
from ...network.base import Traffic
from ...network.service import NetworkService
from ...policy.model import Policy
from ...policy.network import shares_host_network
from ...policy.patterns import within
from ...policy.settings import BackendSettings
from ..base import Abilities, Backend, Command, Process
from ..direct import DirectProcess, SpareStarter
from ..registry import CONTAINER
from ..restricted import Access, Restrictions
from .denial_log import DenialLog, refused_requests
from .profile import Launch, Profile, compile_profile, too_many_rules, uses_tls_services
from .user_folders import UserFolders

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
LOG = "/usr/bin/log"

# `sandbox-exec` exits with 71 for a missing program, where a shell gives the usual 127 and 126.
_EXEC = ("/bin/sh", "-c", 'exec "$@"', "sandgate")
# How long a failed command's denials get to come through the system's log.
_LOG_DELAY_SECONDS = 0.3
_PATIENCE_SECONDS = 30
_FIX = f"Run Sandgate outside any other sandbox, or choose the {CONTAINER.name} backend."


def create(locations: Locations, settings: BackendSettings) -> Backend:
    if not os.access(SANDBOX_EXEC, os.X_OK):
        raise BackendError(
            f"{SANDBOX_EXEC} is missing, so nothing runs. Choose the {CONTAINER.name} backend."
        )
    return SeatbeltBackend(SANDBOX_EXEC, LOG)


def probe(locations: Locations, settings: BackendSettings) -> list[Check]:
    from .probe import try_backend  # Only the doctor needs its servers.

    with closing(SeatbeltBackend(SANDBOX_EXEC, LOG)) as backend:
        return try_backend(backend, locations, _FIX)


def _attempt(program: str, profile: Profile, *argv: str) -> str | None:
    """What went wrong, if anything."""
    try:
        done = subprocess.run(
            [program, *profile.arguments(), "--", *argv],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={},
            cwd="/",
            timeout=_PATIENCE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{program} did not run: {getattr(error, 'strerror', 'it did not finish')}."
    if done.returncode:
        return (
            " ".join(done.stderr.decode(errors="replace").split())[:400] or f"Exit status {done.returncode}."
        )
    return None


class SeatbeltProcess(Process):
    """Reports a failed command's denials before it counts as exited, so that the session can ask."""

    def __init__(
        self, child: Process, gatekeeper: Gatekeeper, policy: Policy, log: DenialLog, tag: str
    ) -> None:
        super().__init__()
        self._child, self._gatekeeper, self._policy = child, gatekeeper, policy
        threading.Thread(target=self._follow, args=(log, tag), name="seatbelt", daemon=True).start()

    def signal(self, number: int) -> None:
        self._child.signal(number)

    def kill(self) -> None:
        self._child.kill()

    def meter(self) -> Meter:
        return self._child.meter()

    def outlived_access(self, policy: Policy) -> list[str]:
        before, now = self._policy.files, policy.files
        found: list[str] = []
        for name, old, new in (
            ("read", before.allow_read, now.allow_read),
            ("write", before.allow_write, now.allow_write),
        ):
            found += (f"It can still {name} {rule.text}." for rule in old if not new.match(rule.anchor))
        for old, new in ((before.deny_read, now.deny_read), (before.deny_write, now.deny_write)):
            known = {rule.text for rule in old}
            found += (f"It started before {rule.text} was denied." for rule in new if rule.text not in known)
        if policy.level.capped(self._policy.level) is not self._policy.level:
            found.append("It can still write, since it started before the level was lowered.")
        if shares_host_network(self._policy) and not shares_host_network(policy):
            found.append("It still has the host's network.")
        return list(dict.fromkeys(found))

    def _follow(self, log: DenialLog, tag: str) -> None:
        status = self._child.exited.result()
        if status > 0:
            time.sleep(_LOG_DELAY_SECONDS)
        denials = log.take(tag)
        with logged("reporting a command's denials"):
            for request in refused_requests(self._policy, denials if status > 0 else ()):
                self._gatekeeper.noticed(request)
        self.exited.set_result(status)
        self.ended.set_result(self._child.ended.result())


class SeatbeltBackend(Backend):
    name = "seatbelt"
    abilities = Abilities(
        holds_reads=False,
        holds_writes=False,
        holds_connections=True,
        guards_new_names=True,
        hides_inside_allowed=True,
        private_processes=False,
        private_network=False,
    )

    def __init__(self, sandbox_exec: str, log: str) -> None:
        self._sandbox_exec = sandbox_exec
        self._network = NetworkService(None)
        self._log = DenialLog(log)
        self._lock = threading.Lock()
        self._processes: set[Process] = set()
        self._restrictions: Restrictions | None = None
        self._accepted: tuple[Policy, Launch] | None = None
        self._user_folders = UserFolders()
        self._spare = SpareStarter()
        self._closed = False

    def prepare(self, policy: Policy) -> None:
        self._tried_launch(policy)

    def _tried_launch(self, policy: Policy) -> Launch:
        """Seatbelt's own failure looks like a command's, so each new profile is tried once by itself."""
        self._spare.prepare()
        launch = self._launch(policy)
        if self._accepted != (policy, launch):
            profile = compile_profile(policy, launch)
            if complaint := _attempt(self._sandbox_exec, profile, *_EXEC, "true"):
                if "exceeds maximum" in complaint:
                    raise too_many_rules(policy, launch)
                raise BackendError(f"Seatbelt did not start, so nothing runs: {complaint} {_FIX}")
            self._accepted = (policy, launch)
        return launch

    def start(self, command: Command, gatekeeper: Gatekeeper) -> Process:
        policy = gatekeeper.policy
        launch = self._tried_launch(policy)
        self._user_folders.make()
        descriptors = (command.stdin, command.stdout, command.stderr) if command.terminal else ()
        terminal = next((os.ttyname(number) for number in descriptors if os.isatty(number)), None)
        launch = replace(launch, terminal=terminal)
        network = self._network.attach(
            gatekeeper, command.env, shared=shares_host_network(policy), with_keys=True, broker=command.broker
        )
        tag = self._log.watch()
        try:
            profile = compile_profile(policy, replace(launch, tag=tag, proxy_port=network.proxy_port))
            wrapper = (self._sandbox_exec, *profile.arguments(), "--", *_EXEC)
            with self._lock:
                if self._closed:
                    raise BackendError("The sandbox has been closed. Run the command again.")
                command = replace(command, env={**command.env, **network.env, **self._user_folders.env})
                child = DirectProcess(command, wrapper, self._spare.take())
                process = SeatbeltProcess(child, gatekeeper, policy, self._log, tag)
                self._processes.add(process)
        except SandgateError:
            self._log.take(tag)
            network.close()
            raise

        def release(_: Future[None]) -> None:
            self._processes.discard(process)
            network.close()
            self._spare.prepare()

        process.ended.add_done_callback(release)
        return process

    def close(self) -> None:
        with self._lock:
            self._closed = True
            processes = list(self._processes)
        for process in processes:
            process.kill()
        wait([process.ended for process in processes], _PATIENCE_SECONDS)
        self._spare.close()
        self._network.close()
        self._log.close()
        self._user_folders.remove()

    def policy_changed(self) -> None:
        self._network.policy_changed()

    def traffic(self) -> Traffic:
        return self._network.traffic()

    def weaknesses(self, policy: Policy) -> list[str]:
        found = [
            "This backend has not yet been tested on a Mac. Run `sandgate doctor` before you rely on it.",
            "A folder can be moved into place with protected or denied names already in it, "
            "such as a new repository with its hooks.",
            "A process that leaves its process group outlives a timeout, though it stays in the sandbox.",
            "Commands can watch for changes to files, and may learn names outside what they can read.",
        ]
        if policy.files.ignores:
            found.append("Ignore files hide only what exists when a command starts.")
        if uses_tls_services(policy) and not shares_host_network(policy):
            found.append(
                "macOS checks certificates for commands, and may fetch what one names without the proxy."
            )
        if policy.network.allow_local_binding:
            found.append(
                "A command's server shares the host's network, and may be reachable from other machines."
            )
        return found

    def _launch(self, policy: Policy) -> Launch:
        """A rule by pattern stops matching when a folder above is moved, so those folders are pinned."""
        files = policy.files
        patterns = [rule.anchor for rule in (*files.deny_read, *files.deny_write) if rule.pieces]
        roots = {ignore.root for ignore in files.ignores}
        for allow in files.allow_write:
            roots |= {
                max(a, allow.anchor, key=len)
                for a in patterns
                if within(a, allow.anchor) or within(allow.anchor, a)
            }
        restrictions = self._restrictions
        if restrictions is None or restrictions.policy is not policy:
            self._restrictions = restrictions = Restrictions(policy)
        items = [item for root in sorted(roots) if os.path.isdir(root) for item in restrictions.below(root)]
        ignored = (
            item.path
            for item in items
            for ignore in files.ignores
            if item.access is Access.NONE
            and within(item.path, ignore.root)
            and ignore.match(item.path, item.folder)
        )
        pinned = (item.path for item in items if item.folder and item.access is Access.WRITE)
        return Launch(hidden=tuple(ignored), pinned=tuple(pinned), scratch=self._user_folders.paths)
