"""One container, from its creation to its end.

Two things end it when the session dies, even by SIGKILL. Its first process reads a pipe from the
session, and runs as a user that commands cannot touch. And a janitor on the host, which waits on
another pipe, covers the time before that process starts.
"""

import contextlib
import hashlib
import io
import os
import secrets
import select
import subprocess
import tarfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ...errors import BackendError
from ...policy.settings import ContainerSettings
from .engine import PATIENCE_SECONDS, Engine, failure
from .image import image_id
from .mounts import HELPERS, HOME, WORKSPACE, ContainerMount

# On everything that Sandgate makes. Its value is the version of these labels.
LABEL = "sandgate.managed"
PROJECT_LABEL = "sandgate.project"
_PLAN_LABEL = "sandgate.plan"
IMAGE_LABEL = "sandgate.image"

IMAGE_USER = (1000, 1000)
HELPER_USER = (65534, 65534)
MAX_PROCESSES = 512

_HELPER_FILES = ("run.sh", "signal.sh", "shell.sh", "relay.js")
_FIRST_PROCESS = "echo ready; exec cat >/dev/null"
_JANITOR = """
read -r ended
docker=$1 name=$2 label=$3 reusable=$4
shift 4
if [ -z "$reusable" ]; then "$docker" rm --force --volumes "$name"
elif [ -z "$ended" ]; then "$docker" kill "$name"; fi
"$@"
"$docker" image prune --force --filter "label=$label"
"""
_ADD_USER = 'grep -q "^[^:]*:[^:]*:$1:" /etc/passwd || echo "agent:x:$1:$2::$3:/bin/sh" >>/etc/passwd'
# The client copies these from ~/.docker/config.json, passwords and all, unless they are given.
_INJECTED = ("HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY")
_HANDOVER_SECONDS = 5
_FUSE_MAGIC = "65735546"


@dataclass(frozen=True)
class ContainerPlan:
    """What is fixed for a container's life."""

    settings: ContainerSettings
    project: str
    user: tuple[int, int] = IMAGE_USER
    mounts: tuple[ContainerMount, ...] = ()

    def arguments(self, available_cpus: int) -> list[str]:
        limits = self.settings
        return [
            *("--interactive", "--init", "--no-healthcheck", "--log-driver=none", "--hostname=sandgate"),
            *("--network=none", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
            *(f"--memory={limits.memory}", f"--memory-swap={limits.memory}"),
            *(f"--cpus={min(limits.cpus, available_cpus):g}", f"--pids-limit={MAX_PROCESSES}"),
            *(f"--user={user_name(HELPER_USER)}", "--workdir=/", "--entrypoint=/bin/sh"),
            *(f"--label={LABEL}=1", f"--label={PROJECT_LABEL}={self.project}"),
            *(f"--env={spelling}=" for name in _INJECTED for spelling in (name, name.lower())),
            *(mount.argument() for mount in self.mounts),
        ]


def user_name(user: tuple[int, int]) -> str:
    return f"{user[0]}:{user[1]}"


def labels_of(described: dict[str, Any]) -> dict[str, str]:
    return described["Config"].get("Labels") or {}


class ViewError(BackendError):
    """The view did not reach the container, though binds might."""


class View(Protocol):
    """A file system that is mounted around the container's start."""

    mount: ContainerMount
    # A command for the janitor to run last.
    cleanup: tuple[str, ...]

    @property
    def running(self) -> bool: ...

    def prepare(self) -> None: ...

    def before_start(self) -> None: ...

    def after_start(self) -> None: ...

    def close(self) -> None: ...


class DockerContainer:
    """`predecessor` is the result of an earlier container's `hand_over()`."""

    def __init__(
        self, engine: Engine, plan: ContainerPlan, view: View | None = None, predecessor: str | None = None
    ) -> None:
        self._view = view
        self._stopping = threading.Lock()
        self.engine = engine
        self.plan = plan
        self.name = plan.settings.name or f"sandgate-{secrets.token_hex(4)}"
        self._first_process: subprocess.Popen[bytes] | None = None
        earlier = self._stopped_namesake() if plan.settings.name else None
        self._janitor = self._start_janitor(view.cleanup if view else ())
        with contextlib.ExitStack() as undo:
            undo.callback(self.stop)
            if view:
                view.prepare()
            self._create(earlier, predecessor)
            self._furnish()
            if view:
                view.before_start()
            self._start()
            if view:
                view.after_start()
                self._require_view()
            undo.pop_all()

    @property
    def running(self) -> bool:
        kept = self._first_process is not None and self._first_process.poll() is None
        return kept and (self._view is None or self._view.running)

    def exec_arguments(self, *options: str, user: tuple[int, int] | None = None) -> list[str]:
        return ["exec", f"--user={user_name(user or self.plan.user)}", *options, self.name]

    def hand_over(self) -> str | None:
        """Stop, and keep its own files in an image that the next janitor removes. A named one keeps them."""
        if self.plan.settings.name:
            self.stop()
            return None
        # Nothing runs in it, and a pause that meets a `docker exec` can hang the engine.
        snapshot = self.engine.commit(self.name, "--pause=false")
        self._janitor.kill()
        self.engine.attempt("rm", "--force", "--volumes", self.name)
        self.stop()
        return snapshot

    def stop(self) -> None:
        with self._stopping:
            # First, since a process that waits on the view cannot die.
            if self._view:
                self._view.close()
            if self._first_process and self._first_process.poll() is not None and self._janitor.stdin:
                # It has ended, and another session may have taken its name since.
                with contextlib.suppress(OSError, ValueError):
                    os.write(self._janitor.stdin.fileno(), b"ended\n")
            for helper in filter(None, (self._janitor, self._first_process)):
                for pipe in filter(None, (helper.stdin, helper.stdout)):
                    pipe.close()
                try:
                    helper.wait(PATIENCE_SECONDS)
                except subprocess.TimeoutExpired:
                    helper.kill()
                    helper.wait()

    def _require_view(self) -> None:
        """An engine in another mount namespace binds the empty folder instead, and says nothing."""
        done = self.engine.attempt(*self.exec_arguments(), "stat", "-f", "-c", "%t", WORKSPACE)
        if _FUSE_MAGIC not in done.stdout.splitlines():
            raise ViewError("Docker does not see this user's FUSE mounts.")

    def _stopped_namesake(self) -> dict[str, Any] | None:
        deadline = time.monotonic() + _HANDOVER_SECONDS
        while found := self.engine.inspect("container", self.name):
            if LABEL not in labels_of(found):
                raise BackendError(
                    f"A container called {self.name} exists, and Sandgate did not make it. "
                    "Choose another name."
                )
            if not found["State"]["Running"]:
                break
            if time.monotonic() > deadline:
                raise BackendError(
                    f"The container {self.name} is in use for {labels_of(found).get(PROJECT_LABEL)}. "
                    "Run `sandgate container stop` there, or choose another name."
                )
            time.sleep(0.2)
        return found

    def _start_janitor(self, cleanup: tuple[str, ...]) -> subprocess.Popen[bytes]:
        facts = (self.engine.program, self.name, f"{PROJECT_LABEL}={self.plan.project}")
        return subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, "sandgate-janitor", *facts, self.plan.settings.name or "", *cleanup],
            env=self.engine.environ,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _create(self, earlier: dict[str, Any] | None, predecessor: str | None) -> None:
        arguments = self.plan.arguments(self.engine.facts.cpus)
        digest = hashlib.sha256(os.fsencode("\0".join(arguments))).hexdigest()
        if earlier:
            if labels_of(earlier).get(_PLAN_LABEL) == digest:
                return
            predecessor = self.engine.commit(self.name)
        image = predecessor or image_id(self.engine, self.plan.settings)
        # The earlier one goes only once its successor exists, since it holds the user's work.
        name = f"{self.name}-{secrets.token_hex(4)}" if earlier else self.name
        arguments += [f"--name={name}", f"--label={_PLAN_LABEL}={digest}"]
        if not predecessor:
            arguments.append(f"--label={IMAGE_LABEL}={image}")
        if not self.plan.settings.name:
            arguments.append("--rm")
        assert self._janitor.stdin
        # The client holds the janitor's pipe, so that the janitor never looks before it has finished.
        self.engine.call(
            "create", *arguments, image, "-c", _FIRST_PROCESS, holding=self._janitor.stdin.fileno()
        )
        if earlier:
            self.engine.call("rm", "--volumes", self.name)
            self.engine.call("rename", name, self.name)

    def _furnish(self) -> None:
        folders = {HELPERS: HELPER_USER, HOME: self.plan.user}
        if all(mount.target != WORKSPACE for mount in self.plan.mounts):
            folders[WORKSPACE] = self.plan.user
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for folder, owner in folders.items():
                tar.addfile(_member(folder, owner, tarfile.DIRTYPE))
            for name in _HELPER_FILES:
                content = Path(__file__).with_name(name).read_bytes()
                member = _member(f"{HELPERS}/{name}", HELPER_USER, tarfile.REGTYPE, len(content))
                tar.addfile(member, io.BytesIO(content))
        self.engine.call("cp", "-", f"{self.name}:/", data=archive.getvalue())

    def _start(self) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._first_process = self.engine.spawn(
            ["start", "--attach", "--interactive", self.name], bufsize=0, **pipes
        )
        assert self._first_process.stdout
        said = _read_until(self._first_process.stdout.fileno(), b"ready\n")
        if not said.endswith(b"ready\n"):
            raise failure("The container did not start, so nothing runs", said.decode(errors="replace"))
        if self.plan.user != IMAGE_USER:
            # ssh and others refuse a user who has no name.
            facts = (*map(str, self.plan.user), HOME)
            self.engine.attempt(*self.exec_arguments(user=(0, 0)), "/bin/sh", "-c", _ADD_USER, "sh", *facts)


def _read_until(descriptor: int, ending: bytes) -> bytes:
    """What a helper says up to `ending`, or up to its own end or the end of our patience."""
    said = b""
    waiting = select.poll()
    waiting.register(descriptor, select.POLLIN)
    while not said.endswith(ending) and waiting.poll(PATIENCE_SECONDS * 1000):
        if not (more := os.read(descriptor, 4096)):
            break
        said += more
    return said


def _member(path: str, owner: tuple[int, int], kind: bytes, size: int = 0) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path.lstrip("/"))
    member.uid, member.gid = owner
    member.type, member.size, member.mode, member.mtime = kind, size, 0o755, int(time.time())
    return member
