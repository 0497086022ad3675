"""The file tools, run in the container.

A path in the mounted project is put to the gatekeeper first, for the sake of the prompt and the
reason. The mounts enforce the policy whatever a symlink or a race then makes of the path.
"""

import contextlib
import itertools
import os
import signal
import tempfile
from collections.abc import Callable
from concurrent.futures import wait

from ...errors import FileError, RefusedError
from ...files import globs, ripgrep
from ...files.asking import require
from ...files.base import MAX_FILE_BYTES, Line, Listed, Search
from ...files.diffs import describe_write
from ...files.host import HostFiles
from ...gatekeeper import Gatekeeper
from ...host.requests import path_request
from ...policy.decide import decide
from ...policy.patterns import within
from ...policy.types import Action, Ground, Level, Outcome, Request
from ..base import Command, Process
from .mounts import TEMP, WORKSPACE, PathMap, moved
from .tags import Owner

TIME_LIMIT_SECONDS = 120

# Each takes the path as $1 and the most bytes to print as $2. A pipe or a device would never end.
_KIND = 'if [ -d "$1" ]; then echo folder; elif [ -e "$1" ]; then echo file; fi'
_REQUIRE = '[ -e "$1" ] || { ls -L -- "$1" >/dev/null; exit; }; '
_REGULAR = '[ -f "$1" ] || [ ! -e "$1" ] || { echo "it is not a regular file" >&2; exit 1; }; '
_FOLDER = _REQUIRE + '[ -d "$1" ] || { echo "it is not a folder" >&2; exit 1; }; cd -- "$1" || exit; '
_READ = _REGULAR + 'exec head -c "$2" -- "$1"'
_WRITE = _REGULAR + 'mkdir -p -- "${1%/*}/" && exec cat >"$1"'
_LIST = _FOLDER + (
    "ls >/dev/null || exit; for name in * .[!.]* ..?*; do "
    'if [ -d "$name" ]; then printf "d%s\\0" "$name"; '
    'elif [ -e "$name" ] || [ -L "$name" ]; then printf "f%s\\0" "$name"; fi; done'
)
_RIPGREP = (
    'command -v rg >/dev/null || { echo "the image has no ripgrep (rg)" >&2; exit 1; }; most=$2; shift 2; '
    'rg "$@" | head -c "$most"'
)
_FIND = _FOLDER + _RIPGREP
_GREP = _REQUIRE + _RIPGREP


class ContainerFiles:
    """`mounted` says whether `/workspace` is the host's project."""

    def __init__(
        self,
        gatekeeper: Gatekeeper,
        start: Callable[[Command, Owner], Process],
        paths: PathMap,
        mounted: bool,
    ) -> None:
        self._gatekeeper, self._start, self._paths, self._mounted = gatekeeper, start, paths, mounted

    def is_folder(self, path: str) -> bool | None:
        if self._is_saved_output(path):
            return False
        request = self._request(Action.READ, path)
        if request and self._outcome(request) is Outcome.DENY:
            require(self._gatekeeper, request)
        return {b"folder\n": True, b"file\n": False}.get(self._run("find", _KIND, path))

    def read(self, path: str) -> bytes:
        if self._is_saved_output(path):
            return HostFiles(self._gatekeeper).read(path)
        data = self._run("read", _READ, path, approved=self._readable(path))
        if len(data) > MAX_FILE_BYTES:
            raise _too_large("read", path)
        return data

    def write(self, path: str, data: bytes) -> None:
        if len(data) > MAX_FILE_BYTES:
            raise _too_large("write", path)
        policy = self._gatekeeper.policy
        request = self._request(Action.WRITE, path)
        if request:
            asks = self._outcome(request) is Outcome.ASK
            require(self._gatekeeper, request, self._difference(path, request, data) if asks else None)
        elif policy.level is Level.READ and not within(self._paths.inside(path), TEMP):
            raise RefusedError(f"The level is read-only, so nothing may be written outside {TEMP}.")
        self._run("write", _WRITE, path, approved=request, data=data)

    def entries(self, path: str) -> list[Listed]:
        rows = _records(self._run("list", _LIST, path, approved=self._readable(path)))
        found = (Listed(row[1:], row[0] == "d") for row in rows)
        return [entry for entry in found if self._is_visible(f"{path}/{entry.name}", entry.folder)]

    def find(self, root: str, pattern: str, limit: int) -> list[str]:
        arguments = ripgrep.list_arguments(require_git=False)
        names = _records(self._run("search", _FIND, root, *arguments, approved=self._readable(root)))
        matches = (os.path.join(root, name) for name in globs.matching(names, pattern, root))
        visible = (path for path in matches if self._is_visible(path, path.endswith("/")))
        return sorted(itertools.islice(visible, limit))

    def grep(self, root: str, search: Search) -> list[Line]:
        if self._is_saved_output(root):
            return HostFiles(self._gatekeeper).grep(root, search)
        inside = self._paths.inside(root)
        choosing = ripgrep.list_arguments(search.glob, require_git=False)
        arguments = [option for option in choosing if option not in ("--files", "--null", "--no-config")]
        arguments += ripgrep.search_arguments(search)
        # A glob with a slash starts at ripgrep's working folder.
        folder = bool(self.is_folder(root))
        script, subject = (_FIND, "./") if folder else (_GREP, inside)
        output = self._run("search", script, root, *arguments, subject, approved=self._readable(root))
        lines = (
            Line(os.path.join(root, line.path[2:]) if folder else root, line.number, line.text, line.matched)
            for line in ripgrep.parse_matches(output.split(b"\n")[:-1])
        )
        visible = (line for line in lines if not folder or self._is_visible(line.path, False))
        try:
            return ripgrep.first_matches(visible, search.limit, search.context)
        except (ValueError, KeyError):
            raise FileError(f"Cannot search {root}: the image's `rg` is not ripgrep.") from None

    def _is_saved_output(self, path: str) -> bool:
        """The agent keeps a command's long output on the host, and tells the model to read it there."""
        rule = self._gatekeeper.policy.files.host.agent_read.match(os.path.realpath(path))
        return rule is not None and rule.wild and os.path.isfile(path)

    def _host_path(self, path: str) -> str | None:
        inside = self._paths.inside(path)
        if self._mounted and within(inside, WORKSPACE):
            return moved(inside, WORKSPACE, self._gatekeeper.policy.project)
        return None

    def _request(self, action: Action, path: str) -> Request | None:
        """None for one of the container's own files."""
        if "\0" in path or not os.path.isabs(path):
            raise FileError(f"{path!r} is not an absolute path.")
        if (host_path := self._host_path(path)) is None:
            return None
        request = path_request(action, host_path, by_shell=False)
        # A link that leaves the project leads to the container's files, not the host's.
        leaves = not within(request.target, self._gatekeeper.policy.project)
        return Request(action, host_path, by_shell=False) if leaves else request

    def _outcome(self, request: Request) -> Outcome:
        return decide(self._gatekeeper.policy, request).outcome

    def _readable(self, path: str) -> Request | None:
        request = self._request(Action.READ, path)
        # Nobody is asked about a file that is not there.
        if request and (os.path.lexists(request.target) or self._outcome(request) is Outcome.DENY):
            require(self._gatekeeper, request)
        return request

    def _is_visible(self, path: str, folder: bool) -> bool:
        if (host_path := self._host_path(path)) is None:
            return True
        request = Request(Action.READ, host_path, by_shell=False, folder=folder)
        return decide(self._gatekeeper.policy, request).ground not in (Ground.DENIED, Ground.OWN)

    def _difference(self, path: str, request: Request, data: bytes) -> str:
        old = None
        if exists := os.path.lexists(request.target):
            with contextlib.suppress(FileError):
                old = self._run("read", _READ, path)
        return describe_write(request.target, old, data, exists=exists)

    def _run(
        self,
        verb: str,
        script: str,
        path: str,
        *more: str,
        approved: Request | None = None,
        data: bytes = b"",
    ) -> bytes:
        if any("\0" in argument for argument in more):
            raise FileError(f"Cannot {verb} {path}: a pattern cannot contain NUL.")
        argv = ("/bin/sh", "-c", script, "sh", self._paths.inside(path), str(MAX_FILE_BYTES + 1), *more)
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as errors,
        ):
            given.write(data)
            given.seek(0)
            command = Command(argv, WORKSPACE, {}, given.fileno(), output.fileno(), errors.fileno())
            process = self._start(command, Owner(self._gatekeeper, may_ask=False, approved=approved))
            if not wait([process.exited], TIME_LIMIT_SECONDS).done:
                process.kill()
            status = process.exited.result()
            if status == -signal.SIGKILL:
                raise FileError(
                    f"Cannot {verb} {path}: it was stopped, or took {TIME_LIMIT_SECONDS} seconds."
                )
            output.seek(0)
            errors.seek(0)
            printed = output.read(MAX_FILE_BYTES + 1)
            complaint = errors.read(4000).decode(errors="replace").strip()
        if status or (complaint and not printed):
            # The tools' messages end with the cause, but ripgrep's take several lines.
            cause = complaint if "\n" in complaint else complaint.rpartition(": ")[2]
            raise FileError(f"Cannot {verb} {path}: {cause or f'exit status {status}'}.")
        return printed


def _records(output: bytes) -> list[str]:
    return [os.fsdecode(record) for record in output.split(b"\0")[:-1]]


def _too_large(verb: str, path: str) -> FileError:
    return FileError(f"Cannot {verb} {path}: it is over {MAX_FILE_BYTES >> 20} MiB. Use bash for it.")
