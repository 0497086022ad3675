"""The `docker` program. It knows the user's contexts and credentials, so the API is left to it."""

import json
import os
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
        return subprocess.CompletedProcess(
            arguments, client.returncode, output.decode(errors="replace"), errors.decode(errors="replace")
        )

    def call(self, *arguments: str, data: bytes = b"", holding: int | None = None) -> str:
        done = self.attempt(*arguments, data=data, holding=holding)
        if done.returncode:
            raise failure(f"`docker {arguments[0]}` failed", done.stderr or done.stdout)
        return done.stdout.strip()

    def inspect(self, kind: str, name: str) -> dict[str, Any] | None:
        """What the engine knows of a container, image or network, or None if there is no such thing."""
        done = self.attempt(kind, "inspect", "--", name)
        if done.returncode == 0:
            found: dict[str, Any] = json.loads(done.stdout)[0]
            return found
        if any(phrase in done.stderr.lower() for phrase in (f"no such {kind}", f"{name} not found")):
            return None
        raise failure(f"Docker could not look up the {kind} {name}", done.stderr)

    @cached_property
    def facts(self) -> EngineFacts:
        done = self.attempt("info", "--format", "{{json .}}")
        try:
            info = json.loads(done.stdout)
        except ValueError:
            info = {}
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
        return done.stdout.strip() or "unix://"


def one_line(complaint: str) -> str:
    words = " ".join(complaint.split())[:600] or "no reason was given"
    return words if words.endswith((".", "?")) else words + "."


def failure(what: str, complaint: str) -> BackendError:
    return BackendError(f"{what}: {one_line(complaint)} Run `sandgate container doctor`.")
