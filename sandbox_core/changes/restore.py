"""Carries out a plan, with the user's rights. It is recorded as a command is, so it can be undone."""

import contextlib
import os
import stat
from collections.abc import Iterator

from .kept import kept_name, open_kept
from .plan import Plan, Step
from .recorder import Recorder
from .state import State
from .tree import Name, Tree, closing, copy, open_file


def restore(plan: Plan, recorder: Recorder, kept_folder: str, staging: str) -> None:
    """`kept_folder` is the recorder's. An OSError has the path at which it stopped."""
    with Tree() as tree:
        _Restoration(plan, recorder, tree, kept_folder, staging).run()


class _Restoration:
    def __init__(self, plan: Plan, recorder: Recorder, tree: Tree, kept_folder: str, staging: str) -> None:
        self._steps, self._recorder, self._tree = list(plan.steps), recorder, tree
        self._kept_folder, self._staging = kept_folder, staging
        self._sources = {step.at for step in plan.steps if step.at and step.at != step.path}
        self._conflicts = {step.path for step in plan.conflicts}
        # Files on their way back to an earlier name: the number in the store, and what they were.
        self._parked: dict[str, tuple[int, State]] = {}
        # Where each file with several links was first put back.
        self._linked: dict[State, str] = {}
        # Folders that had to be made writable, as they were.
        self._unlocked: dict[str, State] = {}

    def run(self) -> None:
        self._steps += self._quiet_folders()
        self._steps.sort(key=lambda step: step.path)
        for step in reversed(self._steps):
            with _at(step.path):
                self._clear(step)
        for step in self._steps:
            with _at(step.path):
                if step.wanted and not step.incidental:
                    self._put(step, step.wanted)
        folders = {step.path: step for step in self._steps if step.wanted and step.wanted.is_folder}
        for path in sorted({*folders, *self._unlocked}, reverse=True):
            with _at(path):
                self._finish_folder(path, folders.get(path))

    def _quiet_folders(self) -> list[Step]:
        """Those in which files are only replaced keep their time, as they did when the files were written."""
        quiet: dict[str, bool] = {}
        for step in (each for each in self._steps if not each.incidental):
            above = step.path.rpartition("/")[0]
            quiet[above] = quiet.get(above, True) and bool(step.found and step.wanted)
        planned = {step.path for step in self._steps}
        found = {
            path: self._tree.look(path) for path in quiet if path and quiet[path] and path not in planned
        }
        return [Step(path, state, state, state, incidental=True) for path, state in found.items() if state]

    def _clear(self, step: Step) -> None:
        """Take away what cannot simply be replaced."""
        found, wanted, is_source = step.found, step.wanted, step.path in self._sources
        if not found or step.incidental or (wanted and wanted.is_folder == found.is_folder and not is_source):
            return
        number = self._recorder.remove(self._place(step.path), folder=found.is_folder, to_return=is_source)
        if is_source:
            self._parked[step.path] = number, found
        self._unlocked.pop(step.path, None)
        step.found = None

    def _put(self, step: Step, wanted: State) -> None:
        found = step.found
        if found and (wanted.is_folder or step.at == step.path):
            if not wanted.is_folder:
                self._alter(step.path, wanted)
        elif found and step.in_place and step.kept and found.links > 1 and found.inode == wanted.inode:
            self._overwrite(step.path, step.kept, wanted)
        elif wanted in self._linked:
            with Tree() as other:
                source = other.name(self._linked[wanted])
                with self._staged(step.path) as new:
                    folders = {"src_dir_fd": source.folder, "dst_dir_fd": new.folder}
                    os.link(source.name, new.name, **folders, follow_symlinks=False)
        elif not self._move_back(step, wanted):
            with self._staged(step.path) as new:
                self._build(new, step, wanted)
        if wanted.is_file and wanted.links > 1:
            self._linked.setdefault(wanted, step.path)

    def _move_back(self, step: Step, wanted: State) -> bool:
        if step.at not in self._parked:
            return False
        number, parked = self._parked[step.at]
        step.kept, place = f"{self._kept_folder}/{kept_name(number)}", self._place(step.path)
        assert place.folder is not None
        found = os.lstat(step.kept)
        if (found.st_ino, found.st_dev) != (parked.inode, os.fstat(place.folder).st_dev):
            return False
        if step.found:
            self._recorder.remove(place)
        with (
            closing(os.open(self._kept_folder, os.O_RDONLY)) as kept,
            self._recorder.returning(kept, number, place),
        ):
            os.rename(kept_name(number), place.name, src_dir_fd=kept, dst_dir_fd=place.folder)
        # What someone has written to it since keeps its own time.
        if step.at not in self._conflicts:
            self._alter(step.path, wanted)
        return True

    def _build(self, new: Name, step: Step, wanted: State) -> None:
        if wanted.is_folder:
            os.mkdir(new.name, 0o700, dir_fd=new.folder)
            return
        if wanted.target:
            os.symlink(wanted.target, new.name, dir_fd=new.folder)
        elif wanted.is_file:
            with Tree() as other:
                source = open_kept(step.kept) if step.kept else open_file(other.name(step.at or ""))
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with closing(source), closing(os.open(new.name, flags, 0o600, dir_fd=new.folder)) as target:
                copy(source, target)
        else:
            os.mkfifo(new.name, 0o600, dir_fd=new.folder)
        _set_attributes(new, wanted)

    def _overwrite(self, path: str, kept: str, wanted: State) -> None:
        """So that the file's other links get their content back too."""
        self._alter(path, wanted._replace(mode=wanted.mode | stat.S_IRUSR | stat.S_IWUSR))
        place = self._tree.name(path)
        self._recorder.before_write(place)
        with closing(open_kept(kept)) as source, closing(open_file(place, os.O_WRONLY)) as target:
            if os.fstat(target).st_ino == wanted.inode:
                os.ftruncate(target, 0)
                copy(source, target)
        self._alter(path, wanted)

    @contextlib.contextmanager
    def _staged(self, path: str) -> Iterator[Name]:
        """A name beside the path, which takes its place once the block has made it."""
        place = self._place(path)
        new = Name("", place.folder, self._staging)
        self._recorder.before_names_change(place)
        try:
            yield new
            with self._recorder.moving(new, place):
                os.rename(new.name, place.name, src_dir_fd=place.folder, dst_dir_fd=place.folder)
        finally:
            for remove in (os.unlink, os.rmdir):
                with contextlib.suppress(OSError):
                    remove(new.name, dir_fd=new.folder)

    def _place(self, path: str) -> Name:
        """In a folder that may be written."""
        place, above = self._tree.name(path), path.rpartition("/")[0]
        assert place.folder is not None
        found = os.fstat(place.folder)
        if (
            ~found.st_mode & stat.S_IRWXU
            and found.st_uid == os.geteuid()
            and (state := self._tree.look(above))
        ):
            self._unlocked.setdefault(above, state)
            self._alter(above, state._replace(mode=state.mode | stat.S_IRWXU))
            return self._tree.name(path)
        return place

    def _alter(self, path: str, wanted: State) -> None:
        place = self._tree.name(path)
        if not os.access(".", os.X_OK, dir_fd=place.folder):
            place = self._place(path)
        self._recorder.before_alter(place)
        _set_attributes(place, wanted)

    def _finish_folder(self, path: str, step: Step | None) -> None:
        if not ((found := self._tree.look(path)) and found.is_folder):
            return
        if path in self._unlocked:
            found = found._replace(mode=self._unlocked[path].mode)
        wanted = step.wanted if step else None
        if step and step.incidental and wanted:
            # Another user's folder keeps its new time.
            with contextlib.suppress(PermissionError):
                self._alter(path, found._replace(mtime=wanted.mtime))
        else:
            self._alter(path, wanted or found)


def _set_attributes(place: Name, wanted: State) -> None:
    name, folder = place.name, place.folder
    found = os.lstat(name, dir_fd=folder)
    if stat.S_IFMT(found.st_mode) != stat.S_IFMT(wanted.mode):
        raise FileExistsError(0, "Something else has just taken its place")
    if (found.st_uid, found.st_gid) != (wanted.uid, wanted.gid):
        with contextlib.suppress(OSError):
            os.chown(name, wanted.uid, wanted.gid, dir_fd=folder, follow_symlinks=False)
        found = os.lstat(name, dir_fd=folder)
    mode = stat.S_IMODE(wanted.mode)
    if wanted.is_file and (found.st_uid, found.st_gid) != (wanted.uid, wanted.gid):
        mode &= ~(stat.S_ISUID | stat.S_ISGID)
    if not wanted.target and stat.S_IMODE(found.st_mode) != mode:
        try:
            os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)
        except (NotImplementedError, ValueError):  # Python's words for a symlink.
            raise FileExistsError(0, "A symlink has just taken its place") from None
    if found.st_mtime_ns != wanted.mtime:
        os.utime(name, ns=(found.st_atime_ns, wanted.mtime), dir_fd=folder, follow_symlinks=False)


@contextlib.contextmanager
def _at(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = path
        raise
