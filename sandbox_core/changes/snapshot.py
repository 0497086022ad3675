"""Files as they stand before a write that Sandgate allows but does not make: one by an agent's own tool.

Nothing goes into the history until the agent says that it has written, since its user may yet say no.
"""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO

from .journal import Kind, Record
from .recorder import Recorder
from .tree import Tree, look, open_file

_IN_MEMORY_BYTES = 256 * 1024


class Snapshot:
    """It copies files of up to `largest` bytes. A large copy waits, with no name, in `spool_folder`."""

    def __init__(self, paths: Iterable[str], largest: int, spool_folder: str) -> None:
        self._old: dict[str, Record | None] = {}
        self._content: dict[str, IO[bytes]] = {}
        # For each path, the nearest folder above it that was there.
        self._folders: dict[str, Record] = {}
        with Tree() as tree:
            for path in sorted(set(paths)):
                old = self._old[path] = _found(tree, path)
                if folder := next(filter(None, (_found(tree, above) for above in _above(path))), None):
                    self._folders[path] = folder
                if old and old.state.is_file and old.state.size <= largest:
                    self._copy(tree, path, spool_folder)

    def record(self, recorder: Recorder) -> None:
        """What differs now."""
        # They come last, since a new file may have the inode of a removed one.
        arrivals: dict[str, Record] = {}
        with Tree() as tree:
            for path, old in self._old.items():
                new, folder = _found(tree, path), self._folders.get(path)
                if new == old:
                    continue
                if old and new and old.state.is_file and _identity(old) == _identity(new):
                    recorder.add(old._replace(kind=Kind.WRITTEN), self._content.get(path))
                    continue
                if folder:
                    recorder.add(folder._replace(kind=Kind.FOLDER))
                if old:
                    recorder.add(old._replace(kind=Kind.REMOVED), self._content.get(path))
                if new:
                    between = [above for above in _above(path) if folder and len(above) > len(folder.path)]
                    made = filter(None, (_found(tree, above) for above in reversed(between)))
                    arrivals |= {record.path: record for record in (*made, new)}
        for record in arrivals.values():
            recorder.add(record)

    def close(self) -> None:
        for content in self._content.values():
            content.close()

    def _copy(self, tree: Tree, path: str, spool_folder: str) -> None:
        """After a failure, the change is listed as partial."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as unless_whole:
            content = unless_whole.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=spool_folder))
            with open(open_file(tree.name(path)), "rb") as file:
                shutil.copyfileobj(file, content)
            content.seek(0)
            self._content[path] = content
            unless_whole.pop_all()


def _found(tree: Tree, path: str) -> Record | None:
    try:
        return Record(Kind.MADE, path, *look(tree.name(path)))
    except OSError:
        return None


def _above(path: str) -> Iterator[str]:
    while (path := os.path.dirname(path)) != "/":
        yield path


def _identity(record: Record) -> tuple[int, int, str]:
    return record.device, record.state.inode, record.state.kind
