"""The file tools on the host's own files."""

import contextlib
import itertools
import os
import stat
import threading
from collections.abc import Callable, Iterator

from ..errors import FileError
from ..gatekeeper import Gatekeeper, recorder_of
from ..host.links import usual_spelling
from ..host.requests import path_request
from ..policy.decide import decide
from ..policy.patterns import within
from ..policy.types import Action, Ground, Outcome, Request
from . import globs, opening
from .asking import require
from .base import MAX_FILE_BYTES, Line, Listed, Search
from .diffs import describe_write
from .host_search import HostSearch
from .ripgrep import first_matches

SYSTEM_PROGRAMS = "/usr/bin"
_TOO_LARGE = f"the file tools stop at {MAX_FILE_BYTES >> 20} MiB. Use bash for it."


class HostFiles:
    """`cancelled` stops a search. `program_folder` is one more place to look for ripgrep.

    `on_host` says where the host keeps a path that commands see, so that the tools see the same.
    """

    def __init__(
        self,
        gatekeeper: Gatekeeper,
        cancelled: threading.Event | None = None,
        program_folder: str | None = None,
        on_host: Callable[[str], str] | None = None,
    ) -> None:
        self._on_host = on_host
        self._gatekeeper = gatekeeper
        self._cancelled = cancelled or threading.Event()
        self._program_folder = program_folder

    def is_folder(self, path: str) -> bool | None:
        request = self._undenied(Action.READ, path)
        try:
            return stat.S_ISDIR(opening.mode_of(request.target))
        except OSError:
            return None

    def read(self, path: str) -> bytes:
        with _reporting("read", path):
            return _content(self._readable(path).target)

    def write(self, path: str, data: bytes) -> None:
        if len(data) > MAX_FILE_BYTES:
            raise FileError(f"Cannot write {path}: {_TOO_LARGE}")
        target = self.approve_write(path, data)
        with (
            _reporting("write", path),
            open(opening.open_to_write(target, recorder_of(self._gatekeeper)), "wb") as file,
        ):
            # Cutting the file last means that a full disk does not leave it empty.
            file.write(data)
            file.truncate()

    def approve_write(self, path: str, change: bytes | str) -> str:
        """Where to write, once that is allowed. `change` is the new content, or words that describe it."""
        request = self._undenied(Action.WRITE, path)
        shown, detail = None, change if isinstance(change, str) else None
        if isinstance(change, bytes) and self._outcome(request) is Outcome.ASK:
            shown = self._content_if_readable(path, request.target)
            detail = describe_write(request.target, shown, change, exists=os.path.lexists(request.target))
        require(self._gatekeeper, request, detail)
        if shown is not None and shown != self._content_if_readable(path, request.target):
            raise FileError(
                f"{path} changed while the user was deciding, so it was left alone. Read it again."
            )
        return request.target

    def approve_removal(self, path: str, detail: str) -> str:
        """As `approve_write`, for the name itself: a symlink is removed, and not what it leads to."""
        folder, name = os.path.split(path)
        target = os.path.join(self._request(Action.WRITE, folder).target, name)
        request = Request(Action.WRITE, target, None if target == path else path, by_shell=False)
        require(self._gatekeeper, request, detail)
        return target

    def approve_read(self, path: str) -> str:
        """Where to read, once that is allowed, for an agent that opens the file itself."""
        with _reporting("read", path):
            return self._readable(path).target

    def refuse_denied_write(self, path: str) -> None:
        """For an edit: nobody should be asked about reading a file that cannot be written."""
        self._undenied(Action.WRITE, path)

    def entries(self, path: str) -> list[Listed]:
        with _reporting("list", path):
            root = self._readable(path)
            visible = self._visible_below(root)
            with opening.listing(root.target) as entries:
                found = [self._listed(root, entry) for entry in entries]
        return [entry for entry in found if entry and visible(entry.name, entry.folder)]

    def find(self, root: str, pattern: str, limit: int) -> list[str]:
        with _reporting("search", root):
            request = self._readable(root)
            if not stat.S_ISDIR(opening.mode_of(request.target)):
                raise FileError(f"Cannot search {root}: it is not a folder.")
            visible = self._visible_below(request)
            with contextlib.closing(self._search().names(request.target)) as names:
                found = (
                    name
                    for name in globs.matching(names, pattern, root)
                    if visible(name.rstrip("/"), name.endswith("/")) and _is_there(request.target, name)
                )
                return sorted(os.path.join(root, name) for name in itertools.islice(found, limit))

    def grep(self, root: str, search: Search) -> list[Line]:
        with _reporting("search", root), contextlib.ExitStack() as stack:
            request = self._readable(root)
            searcher = self._search()
            if stat.S_ISDIR(opening.mode_of(request.target)):
                visible = self._visible_below(request)
                names = stack.enter_context(contextlib.closing(searcher.names(request.target, search.glob)))
                paths = (os.path.join(request.target, name) for name in names if visible(name, False))
            else:
                os.close(opening.open_regular(request.target, os.O_RDONLY))
                paths = (path for path in [request.target])
            lines = stack.enter_context(contextlib.closing(searcher.lines(paths, search)))
            found = first_matches(lines, search.limit, search.context)
        resolved = len(request.target.rstrip("/"))
        return [
            Line(root.rstrip("/") + line.path[resolved:], line.number, line.text, line.matched)
            for line in found
        ]

    def _request(self, action: Action, path: str) -> Request:
        request = path_request(action, path, False, self._on_host)
        # "Look at /tmp/error.log" means the user's file, unless the session has one by that name.
        if self._on_host and action is Action.READ and not os.path.lexists(request.target):
            return path_request(action, path, by_shell=False) if os.path.lexists(path) else request
        return request

    def _outcome(self, request: Request) -> Outcome:
        return decide(self._gatekeeper.policy, request).outcome

    def _undenied(self, action: Action, path: str) -> Request:
        """Refuse a denied path before anything shows whether it exists."""
        if "\0" in path or not os.path.isabs(path):
            raise FileError(f"{path!r} is not an absolute path.")
        request = self._request(action, path)
        if self._outcome(request) is Outcome.DENY:
            require(self._gatekeeper, request)
        return request

    def _readable(self, path: str) -> Request:
        request = self._undenied(Action.READ, path)
        # Nobody is asked about a file that is not there.
        opening.mode_of(request.target)
        require(self._gatekeeper, request)
        return request

    def _content_if_readable(self, path: str, target: str) -> bytes | None:
        request = self._request(Action.READ, path)
        if request.target != target or self._outcome(request) is not Outcome.ALLOW:
            return None
        try:
            return _content(target)
        except (OSError, FileError):
            return None

    def _visible_below(self, root: Request) -> Callable[[str, bool], bool]:
        """Whether a name below a folder that was just allowed may appear in a result."""
        policy = self._gatekeeper.policy
        # The reviewer approves one call without adding a rule, so all below the folder still asks.
        approved_once = not decide(policy, root).allowed

        def visible(name: str, folder: bool) -> bool:
            written = os.path.join(root.written, name) if root.written else None
            target = usual_spelling(os.path.join(root.target, name))
            request = Request(Action.READ, target, written, False, folder)
            decision = decide(policy, request)
            ordinary = decision.outcome is Outcome.ASK and decision.ground is Ground.DEFAULT
            return decision.allowed or (approved_once and ordinary)

        return visible

    def _listed(self, root: Request, entry: os.DirEntry[str]) -> Listed | None:
        if not entry.is_symlink():
            return Listed(entry.name, entry.is_dir(follow_symlinks=False))
        link = self._request(Action.READ, os.path.join(root.target, entry.name))
        denied = decide(self._gatekeeper.policy, link).ground is Ground.DENIED
        return None if denied else Listed(entry.name, os.path.isdir(link.target))

    def _search(self) -> HostSearch:
        """ripgrep runs outside the sandbox, so it must not be one that the agent could have put there."""
        policy = self._gatekeeper.policy
        for folder in (SYSTEM_PROGRAMS, *os.get_exec_path(), self._program_folder or ""):
            program = os.path.join(folder, "rg")
            if not os.path.isabs(program) or not os.access(program, os.X_OK):
                continue
            request = path_request(Action.WRITE, program)
            in_project = policy.project != policy.home and within(request.target, policy.project)
            if not policy.confined or not (in_project or self._outcome(request) is Outcome.ALLOW):
                return HostSearch(request.target, self._cancelled)
        raise FileError(
            "grep and find need ripgrep (rg) in a folder that the agent cannot write. "
            "Install it, for example with `apt install ripgrep` or `brew install ripgrep`."
        )


def _content(target: str) -> bytes:
    with open(opening.open_regular(target, os.O_RDONLY), "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FileError(f"Cannot read {target}: {_TOO_LARGE}")
    return data


def _is_there(root: str, name: str) -> bool:
    """False for a name that ripgrep found through a folder that was briefly a symlink."""
    try:
        opening.mode_of(os.path.join(root, name.rstrip("/")))
    except OSError:
        return False
    return True


@contextlib.contextmanager
def _reporting(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"Cannot {verb} {path}: {error.strerror}.") from None
