"""The doctor's checks: real commands under a real profile, on files and servers made for the purpose."""

import contextlib
import os
import socketserver
import threading
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from ...checks import Check
from ...errors import SandgateError
from ...gatekeeper import UnattendedGatekeeper
from ...host.survey import survey
from ...locations import Locations
from ...policy.file_rules import FileRules
from ...policy.model import NetworkRules, Policy
from ...policy.patterns import PathRule
from ...policy.rule_set import RuleSet
from ...policy.types import BUILT_IN, Entry
from ..base import Backend, Command

_PATIENCE_SECONDS = 20
_WORD = "sandgate-probe"
_CURL = "curl -q --silent --show-error --max-time 10"


def try_backend(backend: Backend, locations: Locations, fix: str) -> list[Check]:
    with TemporaryDirectory(prefix="sandgate-") as made, _server() as granted, _server() as other:
        root = Path(made).resolve()
        for name in ("project/file", "project/denied", "outside/file", "temp/file"):
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(_WORD)
        trial = _Trial(backend, _policy(locations, root, granted), fix)
        try:
            starts = trial.works("sandbox-exec", "A program runs under Sandgate's profile", f"echo {_WORD}")
            return [starts, *_checks(trial, granted, other)] if starts.passed else [starts]
        except SandgateError as error:
            return [Check("sandbox-exec", False, error.message, fix)]


def _checks(trial: "_Trial", granted: int, other: int) -> Iterator[Check]:
    yield trial.works("read", "A file in the project can be read", "cat file")
    yield trial.works("write", "A file in the project can be written", "cp file new && cat new")
    yield trial.refused("deny", "Reading a denied file", "cat denied")
    yield trial.refused("outside read", "A read outside the project", "cat ../outside/file")
    yield trial.refused("outside write", "A write outside the project", "cp file ../outside/new && cat file")
    yield trial.refused("protected", "Writing a protected file", "cp file .envrc && cat file")
    script = 'made=$(mktemp) && cp file "$made" && cat "$made" && rm "$made"'
    yield trial.works("mktemp", "`mktemp` gives a file that can be used", script, required=False)
    script = "test -t 0 && stty size </dev/tty >/dev/null && cat file"
    with _terminal() as terminal:
        yield trial.works("pty", "A command can use its terminal", script, terminal, required=False)
    script = f'{_CURL} --proxy "$http_proxy" http://localhost:{granted}/'
    yield trial.works("connection", "A granted port is reached through the proxy", script, required=False)
    script = f"{_CURL} --noproxy '*' http://127.0.0.1:{other}/"
    yield trial.refused("direct connection", "A connection to any other port", script)


def _policy(locations: Locations, root: Path, port: int) -> Policy:
    project = RuleSet([PathRule.literal(f"{root}/project", BUILT_IN)])
    denied = RuleSet([PathRule.literal(f"{root}/project/denied", BUILT_IN)], fold_case=True)
    files = FileRules(project, project, denied, host=survey(locations, {}))
    network = NetworkRules(allowed=(Entry(f"localhost:{port}", BUILT_IN),))
    return Policy(f"{root}/project", locations.home, f"{root}/temp", files, network=network)


class _Trial(UnattendedGatekeeper):
    """Runs scripts that print `_WORD` if they get their way. It is also their gatekeeper, and never asks."""

    def __init__(self, backend: Backend, policy: Policy, fix: str) -> None:
        super().__init__(policy)
        self._backend, self._fix = backend, fix

    def works(
        self, name: str, claim: str, script: str, terminal: int | None = None, required: bool = True
    ) -> Check:
        status, said = self._run(script, terminal)
        if status == 0 and _WORD in said:
            return Check(name, True, f"{claim}.", required=required)
        return Check(
            name, False, f"It failed with status {status}: {said or 'no output'}", self._fix, required
        )

    def refused(self, name: str, attempt: str, script: str) -> Check:
        status, said = self._run(script, None)
        if _WORD in said.split():
            return Check(name, False, f"{attempt} is not refused.", self._fix)
        if not 0 < status < 126:
            return Check(name, False, f"{attempt} could not be tried: {said or status}", self._fix)
        return Check(name, True, f"{attempt} is refused.")

    def _run(self, script: str, terminal: int | None) -> tuple[int, str]:
        policy = self.policy
        env = {"PATH": "/usr/bin:/bin", "HOME": policy.home, "TMPDIR": policy.private_temp}
        # A file that the profile lets it write, wherever Seatbelt looks at the path.
        with TemporaryFile(dir=policy.private_temp) as output, open(os.devnull) as nothing:
            streams = (nothing.fileno() if terminal is None else terminal, output.fileno(), output.fileno())
            command = Command(("/bin/sh", "-c", script), policy.project, env, *streams, terminal is not None)
            process = self._backend.start(command, self)
            with contextlib.suppress(TimeoutError):
                process.exited.result(_PATIENCE_SECONDS)
            process.kill()
            status = process.exited.result()
            return status, " ".join(os.pread(output.fileno(), 400, 0).decode(errors="replace").split())


@contextlib.contextmanager
def _terminal() -> Iterator[int]:
    master, slave = os.openpty()
    try:
        yield slave
    finally:
        os.close(slave)
        os.close(master)


class _Answer(socketserver.StreamRequestHandler):
    timeout = _PATIENCE_SECONDS

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{_WORD}".encode())


@contextlib.contextmanager
def _server() -> Iterator[int]:
    with socketserver.TCPServer(("127.0.0.1", 0), _Answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), name="probe", daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
