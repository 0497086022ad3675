"""The Docker backend: one container for the session, with no network and none of the host's files."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from dataclasses import replace
from fnmatch import fnmatchcase

from ...checks import Check
from ...errors import BackendError
from ...files.base import FileTools
from ...gatekeeper import Gatekeeper
from ...locations import Locations
from ...network.base import Traffic
from ...network.service import NetworkService
from ...policy.model import Policy
from ...policy.patterns import within
from ...policy.settings import BackendSettings, ContainerSettings
from ...policy.types import Request
from ..base import Abilities, Backend, Command, Process
from ..containers import ContainerManager, settings_details
from ..denials import suspected_requests
from . import descriptions, image, maintenance
from .engine import PATIENCE_SECONDS, Engine
from .file_tools import ContainerFiles
from .lifecycle import ContainerLifecycle
from .manager import DockerManager
from .mounts import HELPERS, HOME, TEMP, WORKSPACE, PathMap, skill_folders
from .process import ContainerProcess
from .tags import Owner, Tags

ACTIONS = {
    "doctor": "Try the engine and each tool in the image",
    "stop": "Stop the container",
    "restart": "Start the container afresh",
    "rebuild": "Build the image",
    "prune": "Remove Sandgate's stopped containers",
}

# All that crosses from the host's environment, unless the config passes more.
_PASSED = ("TERM", "COLORTERM", "NO_COLOR", "TZ", "PI_SANDBOX_LEVEL")
# These describe the host, whatever pattern the config passes.
_NEVER_PASSED = ("PATH", "SHELL", "PWD", "OLDPWD", "SSH_AUTH_SOCK", "TMP", "TEMP", "TMPPREFIX", "NETRC")
_LOOPBACK = "localhost,127.0.0.1,::1"
_AGENT_SOCKET = f"{HELPERS}/ssh-agent"


def create(locations: Locations, settings: BackendSettings) -> Backend:
    """This succeeds without the image, so that `rebuild` can be reached."""
    return DockerBackend(locations, settings)


def probe(locations: Locations, settings: BackendSettings) -> list[Check]:
    return maintenance.checks(locations, settings.container, tools=False)


def manager(locations: Locations, settings: ContainerSettings) -> ContainerManager:
    return DockerManager(locations, settings)


class DockerBackend(Backend):
    name = "docker"

    def __init__(self, locations: Locations, settings: BackendSettings) -> None:
        self._locations = locations
        self._settings = settings.container
        self._engine = Engine(locations)
        self._version = self._engine.facts.version
        self._tags = Tags()
        self._lifecycle = ContainerLifecycle(self._engine, locations, self._settings, self._tags)
        self._network = NetworkService(None)
        self._usage = maintenance.Usage(self._engine)
        self._lock = threading.RLock()
        self._processes: set[Process] = set()
        self._policy: Policy | None = None
        self._closed = False
        self._declare_abilities()

    def start(self, command: Command, gatekeeper: Gatekeeper) -> Process:
        return self._start(command, Owner(gatekeeper), connected=True)

    def prepare(self, policy: Policy) -> None:
        self._policy = policy
        if not self._lifecycle.running:
            image.image_id(self._engine, self._settings)

    def close(self) -> None:
        self._closed = True
        self._stop()
        self._network.close()

    def policy_changed(self) -> None:
        self._network.policy_changed()

    def weaknesses(self, policy: Policy) -> list[str]:
        self._policy = policy
        found = descriptions.sharing_weaknesses(policy, self._tags.policies())
        if self._lifecycle.binds_project:
            found += descriptions.bind_weaknesses(policy, self._lifecycle.why_no_view)
        return found

    def guess_refusals(self, policy: Policy, stderr: str, command: str, cwd: str) -> list[Request]:
        """Of the paths in the container's messages, only those in a bound project are the host's."""
        if not self._lifecycle.binds_project:
            return []
        stderr, command = (text.replace(f"{WORKSPACE}/", f"{policy.project}/") for text in (stderr, command))
        guesses = suspected_requests(policy, stderr, command, cwd)
        return [guess for guess in guesses if within(guess.target, policy.project)]

    def traffic(self) -> Traffic:
        return self._network.traffic()

    def details(self) -> dict[str, str]:
        facts = {"container": "not running"}
        if container := self._lifecycle.running:
            facts = {"container": f"{container.name}, running", "use": self._usage.of(container.name)}
        # Of all the settings, only the network changes while a backend lives.
        network = (self._policy.backend.container if self._policy else self._settings).network
        settings = settings_details(replace(self._settings, network=network))
        return {**facts, **settings, "engine": f"Docker {self._version}"}

    def agent_notes(self, policy: Policy) -> list[str]:
        return descriptions.agent_notes(policy)

    def shell(self) -> str:
        return f"{HELPERS}/shell.sh"

    def file_tools(self, gatekeeper: Gatekeeper) -> FileTools:
        policy = gatekeeper.policy
        places = {policy.home: HOME, policy.private_temp: TEMP, policy.project: WORKSPACE}
        if self._settings.mount_skills:
            places |= skill_folders(self._locations, policy)
        return ContainerFiles(gatekeeper, self._start, PathMap(places), self._settings.mount_cwd)

    def actions(self) -> dict[str, str]:
        return dict(ACTIONS)

    def perform(self, action: str, progress: Callable[[str], None]) -> str:
        match action:
            case "doctor":
                return self._doctor()
            case "stop":
                stopped = self._stop()
                return (
                    f"Stopped {stopped}. The next command starts it again."
                    if stopped
                    else "It is not running."
                )
            case "restart":
                return self._restart()
            case "rebuild":
                image.build(self._engine, self._settings, progress)
                return f"Built {self._settings.image}. A container uses it after a restart."
            case "prune":
                return maintenance.prune(self._engine)
        return super().perform(action, progress)

    def _declare_abilities(self) -> None:
        # With no project there is no host file to hold, and no name that could be made on the host.
        viewed = self._settings.mount_cwd and not self._lifecycle.binds_project
        self.abilities = Abilities(
            holds_reads=viewed,
            holds_writes=viewed,
            holds_connections=True,
            guards_new_names=not self._lifecycle.binds_project,
            hides_inside_allowed=True,
            private_processes=True,
            private_network=True,
        )

    def _start(self, command: Command, owner: Owner, *, connected: bool = False) -> Process:
        gatekeeper = owner.gatekeeper
        with self._lock:
            if self._closed:
                raise BackendError("The container has been closed. Run the command again.")
            self._policy = policy = gatekeeper.policy
            container = self._lifecycle.fitting(policy, lambda: self._make_room(gatekeeper))
            self._declare_abilities()
            env = _environment(policy, command.env)
            link = (
                self._network.attach(gatekeeper, _upstream_proxies(command.env))
                if connected and policy.backend.container.network
                else None
            )
            tag = self._tags.issue(owner)
            try:
                if link:
                    self._lifecycle.forward(str(link.proxy_port), link.proxy_port)
                    env |= {**link.env, "no_proxy": _LOOPBACK, "NO_PROXY": _LOOPBACK}
                if connected and self._settings.mount_ssh:
                    env |= self._ssh_agent(command.env, gatekeeper)
                inside = replace(command, cwd=self._working_folder(policy, command.cwd), env=env)
                process = ContainerProcess(container, self._tags, tag, inside)
            except BackendError:
                self._tags.retire(tag)
                if link:
                    link.close()
                raise
            self._processes.add(process)
        process.ended.add_done_callback(lambda _: self._processes.discard(process))
        if link:
            process.ended.add_done_callback(lambda _: link.close())
        return process

    def _working_folder(self, policy: Policy, cwd: str) -> str:
        if self._settings.mount_cwd and within(cwd, policy.project):
            return PathMap({policy.project: WORKSPACE}).inside(cwd)
        return WORKSPACE

    def _ssh_agent(self, env: Mapping[str, str], gatekeeper: Gatekeeper) -> dict[str, str]:
        if not (path := env.get("SSH_AUTH_SOCK")):
            gatekeeper.remark("No SSH agent was forwarded, because SSH_AUTH_SOCK is not set on the host.")
            return {}
        self._lifecycle.forward(_AGENT_SOCKET, path)
        return {"SSH_AUTH_SOCK": _AGENT_SOCKET}

    def _make_room(self, gatekeeper: Gatekeeper) -> None:
        processes = list(self._processes)
        # Calls that an agent makes side by side are soon over.
        if wait([process.exited for process in processes], PATIENCE_SECONDS / 4).not_done:
            raise BackendError(
                "The container needs other mounts for this command, and another is still running in it. "
                "Wait for that one or stop it, and try again."
            )
        if wait([process.ended for process in processes], 1).not_done:
            gatekeeper.remark("Background jobs were ended, because the container needed other mounts.")
        for process in processes:
            process.kill()
        wait([process.ended for process in processes], PATIENCE_SECONDS)

    def _stop(self) -> str | None:
        """Returns the name of the container, if one was running."""
        with self._lock:
            container = self._lifecycle.running
            processes = list(self._processes)
            for process in processes:
                process.kill()
            self._lifecycle.stop()
            wait([process.ended for process in processes], PATIENCE_SECONDS)
        return container.name if container else None

    def _restart(self) -> str:
        with self._lock:
            self._stop()
            renewed = maintenance.discard_if_outdated(self._engine, self._settings)
            if self._policy is None or self._closed:
                return f"The next command starts the container.{renewed}"
            container = self._lifecycle.fitting(self._policy, lambda: None)
            self._declare_abilities()
            return f"Started {container.name}.{renewed}"

    def _doctor(self) -> str:
        checks = maintenance.checks(self._locations, self._settings, tools=True)
        lines = [f"{'✓' if check.passed else '✗'} {check.name}: {check.detail}" for check in checks]
        return "\n".join([*lines, *dict.fromkeys(check.fix for check in checks if check.fix)])


def _upstream_proxies(host: Mapping[str, str]) -> dict[str, str]:
    """The user's own proxies, which ours goes through. They do not enter the container."""
    return {name: value for name, value in host.items() if name.lower().endswith("_proxy")}


def _environment(policy: Policy, host: Mapping[str, str]) -> dict[str, str]:
    patterns = (*_PASSED, *(entry.text for entry in policy.pass_env))
    passed = {
        name: value
        for name, value in host.items()
        if name.isidentifier()
        and name not in _NEVER_PASSED
        and any(fnmatchcase(name, pattern) for pattern in patterns)
    }
    return {"LANG": "C.UTF-8", **passed, "HOME": HOME, "TMPDIR": TEMP}
