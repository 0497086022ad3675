"""The `docker` program. It knows the user's contexts and credentials, so the API is left to it.

It prints notices among its answers, also on stdout. So each answer is picked out by its shape.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...errors import BackendError
from ...locations import Locations
from ...policy.patterns import within

PATIENCE_SECONDS = 60
INSTALL_FIX = (
    "Install Docker (on Debian and Ubuntu, `sudo apt install docker.io`), or choose another backend."
)
START_FIX = "Start Docker, and check that `docker info` works for your user."

# Podman leaves out the algorithm.
_IMAGE_ID = re.compile(r"^(?:sha256:)?[0-9a-f]{64}$", re.MULTILINE)
_ENDPOINT = re.compile(r"^\w+://.*", re.MULTILINE)
_JSON_START = re.compile(r"^[\[{]", re.MULTILINE)
_LISTED = re.compile(r"^container=(\S+) (.*)", re.MULTILINE)
_PODMAN_BANNER = re.compile(rb"\AEmulate Docker CLI using podman.*\n")


class EngineDownError(BackendError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} {START_FIX}")
        self.problem = problem


@dataclass(frozen=True)
class EngineFacts:
    version: str
    cpus: int
    # Root in a container is the user on the host.
    rootless: bool
    # It runs on this kernel, and not in a virtual machine as Docker Desktop does.
    native: bool
    # It is reached over the network, so a mount would name another machine's files.
    remote: bool


class Engine:
    def __init__(self, locations: Locations) -> None:
        # The agent can write in the project, so no program there may stand in for Docker.
        self.search_path = os.pathsep.join(
            folder
            for folder in locations.environ.get("PATH", os.defpath).split(os.pathsep)
            if os.path.isabs(folder)
            and (locations.project == "/" or not within(os.path.realpath(folder), locations.project))
        )
        program = shutil.which("docker", path=self.search_path)
        if program is None:
            raise BackendError(f"The `docker` program was not found, so nothing runs. {INSTALL_FIX}")
        self.program = program
        self.environ = {**locations.environ, "PATH": self.search_path, "DOCKER_CLI_HINTS": "false"}

    def spawn(self, arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        """Start the client in a session of its own, out of reach of the user's Ctrl-C."""
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True, **options}
        try:
            return subprocess.Popen([self.program, *arguments], env=self.environ, cwd="/", **options)
        except OSError as error:
            raise BackendError(f"Cannot run {self.program}: {error.strerror}. Nothing was run.") from None

    def attempt(
        self,
        *arguments: str,
        patience: float = PATIENCE_SECONDS,
        data: bytes = b"",
        holding: int | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Run the client to its end, with `data` as its input and the descriptor `holding` left open."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with self.spawn(arguments, pass_fds=() if holding is None else (holding,), **pipes) as client:
            try:
                output, errors = client.communicate(data, patience)
            except subprocess.TimeoutExpired:
                client.kill()
                raise EngineDownError(
                    f"Docker did not answer `docker {arguments[0]}` in {patience:g} seconds."
                ) from None
        errors = _PODMAN_BANNER.sub(b"", errors)
        return subprocess.CompletedProcess(
            arguments, client.returncode, output.decode(errors="replace"), errors.decode(errors="replace")
        )

    def call(self, *arguments: str, data: bytes = b"", holding: int | None = None) -> str:
        done = self.attempt(*arguments, data=data, holding=holding)
        if done.returncode:
            raise failure(f"`docker {arguments[0]}` failed", done.stderr or done.stdout)
        return done.stdout.strip()

    def commit(self, container: str, *options: str) -> str:
        """The id of a new image with the container's files."""
        said = self.call("commit", *options, container)
        if not (found := _IMAGE_ID.search(said)):
            raise failure("`docker commit` named no image", said)
        return found[0]

    def states(self, *filters: str) -> dict[str, str]:
        """The state of each container that passes the filters, by its name."""
        wanted = (f"--filter={text}" for text in filters)
        listing = self.call("ps", "--all", *wanted, "--format=container={{.Names}} {{.State}}")
        return dict(_LISTED.findall(listing))

    def inspect(self, kind: str, name: str) -> dict[str, Any] | None:
        """What the engine knows of a container, image or network, or None if there is no such thing."""
        done = self.attempt(kind, "inspect", "--", name)
        if done.returncode == 0 and (found := json_object(done.stdout)):
            return found
        missing = (f"no such {kind}", f"{name} not found", f"{kind} not found", f"{kind} not known")
        if any(phrase in done.stderr.lower() for phrase in missing):
            return None
        raise failure(f"Docker could not look up the {kind} {name}", done.stderr or done.stdout)

    @cached_property
    def facts(self) -> EngineFacts:
        done = self.attempt("info", "--format", "{{json .}}")
        info = json_object(done.stdout)
        if not done.returncode and "host" in info and "version" in info:
            return _podman_facts(info["host"], info["version"])
        if done.returncode or not info.get("ServerVersion"):
            complaint = " ".join(info.get("ServerErrors") or ()) or done.stderr
            raise EngineDownError(f"Docker does not answer, so nothing runs: {one_line(complaint)}")
        endpoint = self.environ.get("DOCKER_HOST") or self._context_endpoint()
        remote = not endpoint.startswith("unix://")
        return EngineFacts(
            version=info["ServerVersion"],
            cpus=info.get("NCPU") or 1,
            rootless=any("rootless" in option for option in info.get("SecurityOptions") or ()),
            native=not remote
            and info.get("KernelVersion") == os.uname().release
            and "Docker Desktop" not in info.get("OperatingSystem", ""),
            remote=remote,
        )

    def _context_endpoint(self) -> str:
        done = self.attempt("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
        found = _ENDPOINT.search(done.stdout)
        return found[0] if found else "unix://"


def _podman_facts(host: dict[str, Any], version: dict[str, Any]) -> EngineFacts:
    # On macOS the service is in a virtual machine, which shares the user's files.
    remote = bool(host.get("serviceIsRemote")) and os.uname().sysname == "Linux"
    return EngineFacts(
        version=version.get("Version", ""),
        cpus=host.get("cpus") or 1,
        rootless=bool(host.get("security", {}).get("rootless")),
        native=not remote and host.get("kernel") == os.uname().release,
        remote=remote,
    )


def json_object(output: str) -> dict[str, Any]:
    """The first object that the client printed, alone or in a list. Empty if there is none."""
    for start in _JSON_START.finditer(output):
        with contextlib.suppress(ValueError):
            match json.JSONDecoder().raw_decode(output, start.start())[0]:
                case [dict() as found, *_] | (dict() as found):
                    return found
    return {}


def one_line(complaint: str) -> str:
    words = " ".join(complaint.split())[:600] or "no reason was given"
    return words if words.endswith((".", "?")) else words + "."


def failure(what: str, complaint: str) -> BackendError:
    return BackendError(f"{what}: {one_line(complaint)} Run `sandgate container doctor`.")
