"""Runs the host's ripgrep without trusting it with the policy.

ripgrep only lists names. The files that may be read are then opened here, and it searches those
descriptors, so it never opens a denied file or one that was swapped after its check.
"""

import contextlib
import errno
import itertools
import os
import resource
import selectors
import subprocess
import tempfile
import threading
import time
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace

from ..errors import FileError
from ..policy.patterns import parents
from . import ripgrep
from .base import Line, Search
from .opening import folder_at, open_regular_in

TIME_LIMIT_SECONDS = 120
_LARGEST_BATCH = 512


class HostSearch:
    """One call of find or grep. Close its generators to stop ripgrep early."""

    def __init__(self, program: str, cancelled: threading.Event) -> None:
        self._program = program
        self._cancelled = cancelled
        self._deadline = time.monotonic() + TIME_LIMIT_SECONDS

    def names(self, root: str, glob: str | None = None) -> Generator[str, None, None]:
        """Files below `root`, relative to it."""
        # Outside a repository a .gitignore still says what is clutter; inside, git's own bounds apply.
        in_repository = any(os.path.lexists(f"{folder}/.git") for folder in (root, *parents(root)))
        arguments = ripgrep.list_arguments(glob, require_git=in_repository)
        with contextlib.closing(self._records(arguments, b"\0", cwd=root)) as records:
            yield from map(os.fsdecode, records)

    def lines(self, paths: Iterable[str], search: Search) -> Generator[Line, None, None]:
        """Matches in files that have been checked. One that cannot be opened is passed over."""
        size = max(1, min(_LARGEST_BATCH, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 8))
        remaining = iter(paths)
        # The first batch runs even if it is empty, so that a bad pattern is always reported.
        batch = list(itertools.islice(remaining, size))
        while True:
            with contextlib.ExitStack() as stack:
                opened = _open_all(batch, stack)
                names = {f"/dev/fd/{descriptor}": path for descriptor, path in opened.items()}
                arguments = [*ripgrep.search_arguments(search), *(names or [os.devnull])]
                records = self._records(arguments, b"\n", descriptors=tuple(opened))
                for line in ripgrep.parse_matches(stack.enter_context(contextlib.closing(records))):
                    yield replace(line, path=names[line.path])
            if not (batch := list(itertools.islice(remaining, size))):
                return

    def _records(
        self, arguments: list[str], separator: bytes, *, cwd: str = "/", descriptors: Sequence[int] = ()
    ) -> Generator[bytes, None, None]:
        with (
            tempfile.TemporaryFile() as errors,
            selectors.DefaultSelector() as selector,
            subprocess.Popen(
                [self._program, *arguments],
                cwd=cwd,
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            ) as process,
        ):
            assert process.stdout
            selector.register(process.stdout, selectors.EVENT_READ)
            unfinished: list[bytes] = []
            try:
                while chunk := self._next_chunk(selector, process.stdout.fileno()):
                    unfinished.append(chunk)
                    if separator in chunk:
                        *records, rest = b"".join(unfinished).split(separator)
                        unfinished = [rest]
                        yield from records
                status = process.wait()
            finally:
                process.kill()
            errors.seek(0)
            if status not in (0, 1) and (complaint := errors.read(4000).decode(errors="replace").strip()):
                raise FileError(complaint)

    def _next_chunk(self, selector: selectors.BaseSelector, descriptor: int) -> bytes:
        while not self._cancelled.is_set():
            if time.monotonic() > self._deadline:
                raise FileError(f"The search took over {TIME_LIMIT_SECONDS} seconds. Try a smaller folder.")
            if selector.select(0.1):
                return os.read(descriptor, 1 << 16)
        raise FileError("The search was aborted.")


def _open_all(paths: list[str], stack: contextlib.ExitStack) -> dict[int, str]:
    opened = {}
    for parent, siblings in itertools.groupby(sorted(map(os.path.split, paths)), key=lambda pair: pair[0]):
        with _passing_over(), folder_at(parent) as folder:
            for _, name in siblings:
                with _passing_over():
                    descriptor = open_regular_in(folder, name, os.O_RDONLY)
                    stack.callback(os.close, descriptor)
                    opened[descriptor] = os.path.join(parent, name)
    return opened


@contextlib.contextmanager
def _passing_over() -> Generator[None, None, None]:
    try:
        yield
    except OSError as error:
        # Running out of descriptors says nothing about the file, and must not read as "no match".
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise
