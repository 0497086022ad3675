"""The bubblewrap backend.

    layout, scan   look at the disk                 plan         says what to mount
    pool           keeps a sandbox waiting          sandbox      follows one, and its command
    helper/        builds it and runs commands      live_mounts  follows a policy that changes
    gate/          holds reads (FUSE)               linux/guard  holds writes and connections (seccomp)
    private_tmp    is the session's own /tmp        binder, live_binds  mount a grant while a command runs
    process_space  lets commands see each other     access_groups  says which may look into each other
    copies         adapts Java's and ssh's files

The gate and the guard are each optional. `weaknesses` says what their absence costs.
"""

import contextlib
import os
import subprocess
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...checks import Check
from ...errors import BackendError, SandgateError
from ...gatekeeper import Gatekeeper
from ...locations import Locations
from ...network.base import Server, Traffic
from ...network.service import NetworkService
from ...policy.model import Policy
from ...policy.network import shares_host_network
from ...policy.settings import BackendSettings
from ..base import Abilities, Backend, Command, Process
from . import apparmor, bwrap
from .copies import Copies
from .git_excludes import with_excludes
from .pool import Pool
from .private_tmp import private_roots
from .runtime import Runtime
from .weaknesses import weaknesses


class BubblewrapBackend(Backend):
    name = "bubblewrap"

    def __init__(self, runtime: Runtime, locations: Locations) -> None:
        self._runtime = runtime
        self._network = NetworkService(runtime.private)
        self._copies = Copies(locations, self._network.start_proxy)
        self._pool = Pool(runtime, self._copies)
        features = runtime.features
        self.abilities = Abilities(
            holds_reads=features.gated,
            holds_writes=features.guarded,
            holds_connections=True,
            guards_new_names=features.guarded,
            hides_inside_allowed=True,
            private_processes=True,
            private_network=True,
        )

    def prepare(self, policy: Policy) -> None:
        if policy.confined:
            self._pool.prepare(policy)

    def start(self, command: Command, gatekeeper: Gatekeeper) -> Process:
        groups = self._runtime.groups
        with contextlib.ExitStack() as on_failure:
            member = groups.join(gatekeeper)
            on_failure.callback(groups.leave, member)
            policy = member.policy
            # Someone who starts a command in a folder of the host's /tmp means that one.
            self._pool.layouts.private_tmp.keep([command.cwd])
            java_settings = self._copies.note_jdks(command.env)
            sandbox = self._pool.take(policy, member.group)
            on_failure.callback(sandbox.close)
            plan = sandbox.plan
            command = replace(command, env=with_excludes(command.env, policy, plan))
            network = self._network.attach(
                gatekeeper,
                command.env,
                guarded=plan.features.guarded,
                shared=not plan.private_network,
                java_adapted=java_settings <= {copy.path for copy in plan.copies},
                with_keys=True,
                broker=command.broker,
            )
            on_failure.callback(network.close)
            try:
                process = sandbox.run(command, member, network)
            except OSError as error:
                raise BackendError(f"The sandbox did not take the command: {error.strerror}.") from None
            on_failure.pop_all()
        self._pool.now_running(policy)
        if gatekeeper.policy is not policy:
            self._pool.follow_policies()
        return process

    def policy_changed(self) -> None:
        self._runtime.guard_group.locks.void_clearances()
        self._runtime.groups.policy_changed()
        self._network.policy_changed()
        self._pool.follow_policies()

    def weaknesses(self, policy: Policy) -> list[str]:
        if not policy.confined:
            return []
        try:
            plan = self._pool.layouts.plan(policy)
        except BackendError as error:
            return [error.message]
        return weaknesses(policy, plan, self._pool.layouts.searched(policy))

    def on_host(self, policy: Policy) -> Callable[[str], str] | None:
        if not policy.confined:
            return None
        layouts = self._pool.layouts
        return partial(layouts.private_tmp.on_host, layouts.stand_ins(policy))

    def failure_notes(self, policy: Policy, command: str) -> list[str]:
        hidden = self._pool.layouts.private_tmp.hidden_in(private_roots(policy), command)
        return [
            f"Commands have their own {os.path.dirname(path)}, which lacks the host's {path}. "
            f"To use that, the user can run `sandgate allow read {path} --scope session`."
            for path in hidden[:3]
        ]

    def traffic(self) -> Traffic:
        return self._network.traffic()

    def servers(self) -> list[Server]:
        return self._network.servers()

    def publish(self, port: int, wanted: bool) -> None:
        self._network.publish(port, wanted)

    def details(self) -> dict[str, str]:
        held, asked_later = "held while you decide", "refused, then asked about"
        return {
            "Reads": held if self.abilities.holds_reads else asked_later,
            "Writes": held if self.abilities.holds_writes else asked_later,
        }

    def agent_notes(self, policy: Policy) -> list[str]:
        if policy.network.allow_local_binding or shares_host_network(policy):
            return []
        return [
            "The user's browser cannot reach a server that you start until they publish its port, "
            "in the panel or with `sandgate publish PORT` in their own terminal."
        ]

    def close(self) -> None:
        self._pool.close()
        self._network.close()
        self._copies.close()
        self._runtime.close()


def create(locations: Locations, settings: BackendSettings) -> Backend:
    return BubblewrapBackend(Runtime(locations, settings.bubblewrap_command), locations)


def probe(locations: Locations, settings: BackendSettings) -> list[Check]:
    checks = []
    try:
        path = bwrap.find(locations, settings.bubblewrap_command)
        checks.append(Check("bubblewrap", True, f"{_version(path)} at {path}."))
        with contextlib.closing(Runtime(locations, settings.bubblewrap_command)) as runtime:
            detail = "Commands get their own files, processes and network."
            checks += [Check("namespaces", True, detail), runtime.fuse, runtime.listener]
            if runtime.bubblewrap == apparmor.PRIVATE_COPY:
                checks.append(apparmor.check_private_copy())
    except SandgateError as error:
        problem, fix = (
            (error.problem, error.fix) if isinstance(error, bwrap.Unavailable) else (str(error), "")
        )
        checks.append(Check("namespaces" if checks else "bubblewrap", False, problem, fix))
    return checks


def _version(path: str) -> str:
    try:
        said = subprocess.run(
            [path, "--version"], capture_output=True, timeout=10, stdin=subprocess.DEVNULL
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        said = b""
    return os.fsdecode(said).strip()[:80] or "An unknown version"
