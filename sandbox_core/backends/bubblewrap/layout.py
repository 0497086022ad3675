"""Looking at the disk for a plan, and telling cheaply whether the last plan still holds."""

import contextlib
import os
import select
import stat
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...errors import BackendError
from ...faults import logged
from ...policy.model import Policy
from ...policy.patterns import parents, within
from .caseless import caseless_folders
from .copies import Copies
from .features import Features
from .plan import Copy, Disk, Found, Plan, closing_anchors, make_plan, opening_rules, with_copies
from .private_tmp import PrivateTmp, private_roots
from .scan import MAX_FOLDERS, MAX_MATCHES, Scan
from .searches import FolderSearch, searches_for

MAX_SEARCH_SECONDS = 20

_REMEMBERED_POLICIES = 8
_MAX_LINKS = 40


@dataclass(eq=False)
class _Layout:
    anchors: list[str]
    stand_ins: dict[str, str]
    plan: Plan | None = None
    copies: tuple[Copy, ...] = ()
    seen: dict[str, Found] = field(default_factory=dict)
    versions: dict[FolderSearch, int] = field(default_factory=dict)


class Layouts:
    def __init__(self, features: Features, copies: Copies) -> None:
        self.private_tmp = PrivateTmp()
        self._features, self._copies = features, copies
        self._lock = threading.Lock()
        self._layouts: OrderedDict[Policy, _Layout] = OrderedDict()
        self._scans: dict[FolderSearch, Scan] = {}
        self._changes = select.epoll()
        self._deadline = 0.0
        self._stopping = False

    def fileno(self) -> int:
        """Readable when something changed in a searched folder. `take_events()` clears it."""
        return self._changes.fileno()

    def take_events(self) -> bool:
        """Whether any search now has other results."""
        with self._lock:
            self._deadline = time.monotonic() + MAX_SEARCH_SECONDS
            before = [scan.version for scan in self._scans.values()]
            for scan in self._scans.values():
                scan.take_events()
            return before != [scan.version for scan in self._scans.values()]

    def stop(self) -> None:
        """Cut short any search, and refuse to plan from now on."""
        self._stopping = True

    def close(self) -> None:
        with self._lock:
            self._layouts.clear()
            self._drop_unused_scans()
            self._changes.close()

    def plan(self, policy: Policy) -> Plan:
        """The plan for the disk as it is now. It is the same object until something changes."""
        copies = self._copies.current()
        with self._lock:
            if self._stopping:
                raise BackendError("The sandbox has been closed.")
            self._deadline = time.monotonic() + MAX_SEARCH_SECONDS
            layout = self._layouts.get(policy) or self._new_layout(policy)
            self._layouts[policy] = layout
            self._layouts.move_to_end(policy)
            tops = self.private_tmp.lay_out(layout.stand_ins)
            # Many anchors are missing and stay so, which is quicker to ask than to learn from an error.
            anchors = (path for path in layout.anchors if path in layout.seen or _is_there(path))
            seen = look_at({*(f"/{name}" for name in os.listdir("/")), *anchors, *tops})
            if (
                layout.plan is None
                or (seen, copies) != (layout.seen, layout.copies)
                or self._results_changed(layout)
            ):
                layout.plan = None
                plan, layout.versions = self._replan(policy, seen, layout.stand_ins)
                layout.plan, layout.seen, layout.copies = with_copies(policy, plan, copies), seen, copies
                while len(self._layouts) > _REMEMBERED_POLICIES:
                    self._layouts.popitem(last=False)
                self._drop_unused_scans()
            return layout.plan

    def stand_ins(self, policy: Policy) -> dict[str, str]:
        """The private temp roots, made ready for use. Unlike `plan()`, this searches nothing."""
        self.private_tmp.keep_for(policy)
        self.private_tmp.lay_out(stand_ins := private_roots(policy))
        return stand_ins

    def searched(self, policy: Policy) -> list[tuple[FolderSearch, bool]]:
        """What the policy's last plan searched for, each with whether there was too much to search."""
        with self._lock:
            layout = self._layouts.get(policy)
            return [(search, self._scans[search].too_large) for search in layout.versions] if layout else []

    def _new_layout(self, policy: Policy) -> _Layout:
        self.private_tmp.keep_for(policy)
        stand_ins = private_roots(policy)
        # What the host has under a private name is out of sight, and needs no cover.
        anchors = [
            path
            for path in _anchors(policy, self._features)
            if self.private_tmp.on_host(stand_ins, path) == path
        ]
        return _Layout([*anchors, *stand_ins, *stand_ins.values()], stand_ins)

    def _results_changed(self, layout: _Layout) -> bool:
        return any(self._scan(search).version != version for search, version in layout.versions.items())

    def _scan(self, search: FolderSearch) -> Scan:
        if scan := self._scans.get(search):
            scan.refresh()
            return scan
        scan = self._scans[search] = Scan(search.root, search.matches, self._out_of_time)
        if scan.events:
            self._changes.register(scan.events, select.EPOLLIN)
        return scan

    def _out_of_time(self) -> bool:
        return self._stopping or time.monotonic() > self._deadline

    def _drop_unused_scans(self) -> None:
        used = {search for layout in self._layouts.values() for search in layout.versions}
        for search in self._scans.keys() - used:
            self._scans.pop(search).close()

    def _replan(
        self, policy: Policy, seen: dict[str, Found], stand_ins: dict[str, str]
    ) -> tuple[Plan, dict[FolderSearch, int]]:
        """Plan, search what that plan binds, and plan again until nothing is left to search."""
        links = _links(seen, every_step=not self._features.gated)
        found = {path: seen[path] for path in seen if _is_real(os.path.dirname(path))}
        stand_ins = {root: folder for root, folder in stand_ins.items() if root in found and folder in found}
        versions: dict[FolderSearch, int] = {}
        unsearched: set[str] = set()
        stops: list[str] = []
        while True:
            found |= look_at(self._ancestors(found) - found.keys())
            plan = make_plan(policy, Disk(found, links, frozenset(unsearched), stand_ins), self._features)
            wanted = list(searches_for(policy, plan, stops))
            caseless = caseless_folders(policy, plan, wanted) if self._features == Features() else set()
            if caseless := {folder for folder in caseless - unsearched if _is_real(folder)}:
                unsearched |= caseless
                found |= look_at(caseless)
                continue
            pending = {search for search in wanted if search not in versions and _is_real(search.root)}
            if not pending:
                return plan, versions
            for search in pending:
                scan = self._scan(search)
                versions[search] = scan.version
                closed = {search.root} if self._gave_up(search, scan) else scan.unlistable
                unsearched |= closed
                found |= look_at(scan.matches | closed)
                stops += [path for path in scan.matches if path in found and found[path].kind == stat.S_IFDIR]

    def _ancestors(self, paths: Iterable[str]) -> set[str]:
        """Only the plan for a sandbox with no guard mounts these, to pin them."""
        if self._features.guarded:
            return set()
        return {parent for path in paths for parent in parents(path)}

    def _gave_up(self, search: FolderSearch, scan: Scan) -> bool:
        """With both mechanisms, the gate serves such a folder: slowly, but to the letter."""
        if scan.too_large and self._features != Features():
            raise BackendError(
                f"Cannot enforce {search.subject} in {search.root}: the search stops at {MAX_MATCHES:,} "
                f"matches, {MAX_FOLDERS:,} folders or {MAX_SEARCH_SECONDS} seconds. "
                "Name the folders that hold the matches, or allow a smaller one."
            )
        return scan.too_large


def _anchors(policy: Policy, features: Features) -> list[str]:
    """The paths at which the policy's answer can change."""
    opening = {policy.private_temp, *(rule.anchor for rule in opening_rules(policy))}
    closing = {
        anchor for anchor in closing_anchors(policy, features) if not opening.isdisjoint(parents(anchor))
    }
    _make_sealed_folders(policy, closing)
    return [path for path in opening | closing if path != "/" and not within(path, "/proc")]


def _make_sealed_folders(policy: Policy, exposed: set[str]) -> None:
    """One that another session made later would appear in running sandboxes with nothing over it."""
    for rule in policy.files.host.sealed:
        if rule.anchor in exposed:
            expected = (FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError)
            with (
                logged("making a folder that commands must not see", OSError),
                contextlib.suppress(*expected),
            ):
                os.mkdir(rule.anchor, 0o700)


def look_at(paths: Iterable[str]) -> dict[str, Found]:
    seen = {}
    for path in paths:
        try:
            found = os.lstat(path)
        except OSError:  # What we cannot reach, a command cannot reach either.
            continue
        # Each command waits for well over a hundred of these, and Found's own constructor is slower.
        seen[path] = tuple.__new__(Found, (stat.S_IFMT(found.st_mode), found.st_dev, found.st_ino))
    return seen


def _is_there(path: str) -> bool:
    return os.access(path, os.F_OK, effective_ids=True, follow_symlinks=False)


def _is_real(folder: str) -> bool:
    """A rule behind a symlink has a second rule for the target, and only that one is mounted."""
    return os.path.realpath(folder) == folder


def _links(seen: dict[str, Found], every_step: bool) -> dict[str, str]:
    """The top-level symlinks. Where no gate shows the others, also each on the way to an anchor."""
    links: dict[str, str] = {}
    for path in seen:
        if every_step or path.count("/") == 1:
            _follow(path, links, _MAX_LINKS if every_step else 1)
    return links


def _follow(path: str, links: dict[str, str], steps: int) -> None:
    here, names = "/", path.split("/")[::-1]
    while names and steps:
        step = os.path.normpath(os.path.join(here, names.pop()))
        try:
            target = os.readlink(step)
        except OSError:  # Not a symlink.
            here = step
            continue
        links[step] = target
        names += target.split("/")[::-1]
        here, steps = "/" if target.startswith("/") else here, steps - 1
