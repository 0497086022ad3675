"""The config of one project, kept current. Any thread may use a store."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from ..errors import ConfigError, SaveError, UsageError
from ..locations import Locations
from ..policy.home import open_home_warning
from ..policy.model import Policy
from ..policy.project_files import configured_folder
from ..policy.types import Grant
from . import notices
from .flags import Options
from .load.ignore_files import IgnoreFile
from .load.reader import Reader, WallClock
from .load.snapshot import Snapshot, load
from .load.sources import ConfigFile, config_files, project_files
from .resolve.policy import build, select, with_grants
from .saving import save_lock
from .schema.grants import check_grant
from .schema.layers import Merged
from .trust.baseline import Baseline, Baselines, baseline_path
from .trust.ignore_baseline import IgnoreBaselines
from .trust.record import TrustRecord, wish_set
from .trust.vetting import Vetted, vet

_CACHED_POLICIES = 32
_SAVE_ATTEMPTS = 3


class ConfigStore:
    """It reads the files when made. A broken file never raises there: see `problem`.

    A session's store is `enforcing`: it saves what applies as the project's baseline.
    """

    def __init__(self, locations: Locations, clock: WallClock = time, *, enforcing: bool = False) -> None:
        self.locations = locations
        self.problem: ConfigError | None = None
        self._lock = threading.RLock()
        self._clock = clock
        self._enforcing = enforcing
        self._reader = Reader(clock)
        self._snapshot: Snapshot | None = None
        self._record = TrustRecord()
        self._baselines = Baselines(locations, self._reader.read)
        self._ignored = IgnoreBaselines(locations)
        self._vetted = Vetted()
        self._vetting_used = False
        self._policies = lru_cache(_CACHED_POLICIES)(self._make)
        self._unsaved: str | None = None
        # The content of each project's config files, when all could last be used.
        self._last_good: dict[str, bytes | None] = {}
        self._reload()

    @property
    def files(self) -> tuple[ConfigFile, ...]:
        return self._snapshot.files if self._snapshot else tuple(config_files(self.locations))

    @property
    def watched_paths(self) -> tuple[str, ...]:
        with self._lock:
            return self._reader.paths

    def stale(self) -> bool:
        with self._lock:
            try:
                return self._reader.changed()
            except ConfigError:
                return True

    def refresh(self, *, force: bool = False) -> list[str] | None:
        """None if no file changed; otherwise sentences that say what did, which may be none.

        `force` also looks again at symlinks and toolchains.
        """
        with self._lock:
            return self._reload() if force or self.stale() else None

    def policy(
        self, options: Options, grants: tuple[Grant, ...] = (), agent_paths: tuple[str, ...] = ()
    ) -> Policy:
        """The same object until something changes. Raises UsageError for a grant that makes no sense."""
        with self._lock:
            return self._policies(options, grants, agent_paths)

    def merged(self, options: Options) -> Merged:
        """Every setting that applies, with its source."""
        with self._lock:
            return select(self._good(), self._vetted.layers, options)[0]

    @property
    def unusable_records(self) -> list[str]:
        return [
            *filter(None, [self._record.problem]),
            *self._baselines.problems,
            *self._ignored.problems.values(),
        ]

    def untrusted(self) -> tuple[list[str], str] | None:
        """How the project's files would loosen the policy, and a digest of exactly that."""
        vetted = self._vetted
        changes = [*vetted.waiting.values(), *vetted.removals()]
        return (changes, vetted.digest) if changes else None

    def removals(self) -> list[str]:
        """The part of `untrusted()` that is gone from the files."""
        return self._vetted.removals()

    def trust(self, digest: str) -> None:
        """Accept what `untrusted()` showed, unless the files have changed since."""
        with self._lock:
            self._reload()
            if self.problem:
                raise self.problem
            if self.untrusted() and digest != self._vetted.digest:
                raise UsageError("The project's config changed after it was shown. Look at it again.")
            with save_lock(self.locations):
                self._accept(self._vetted)
            self._reload()

    def before_inside_write(self) -> bool:
        """Make sure that a command's write to the project's files will loosen nothing. False if it could."""

        def prepared(baseline: Baseline) -> Baseline:
            snapshot = self._good()
            written = wish_set((*snapshot.shared_layers, *snapshot.project_layers), self.locations)
            withdrawn = baseline.withdrawn | (self._record.accepted - written - baseline.parked)
            return replace(baseline, parked=baseline.parked | self._vetted.applied, withdrawn=withdrawn)

        # git must be able to undo a merge that left conflict markers in the file.
        return Baseline.load(self.locations).is_stored if self.problem else self._update_baseline(prepared)

    def after_inside_writes(self) -> None:
        """What the command left in the files is again the user's to take out for good."""
        self._update_baseline(
            lambda baseline: replace(baseline, parked=baseline.parked - self._vetted.applied)
        )

    @property
    def _ignore_files(self) -> Iterable[IgnoreFile]:
        return self._snapshot.ignore_files.values() if self._snapshot else ()

    def _good(self) -> Snapshot:
        if self._snapshot is not None and self._snapshot.projects_moved():
            self._reload()
        if self._snapshot is None or (self.problem and self._snapshot.projects_moved()):
            assert self.problem is not None
            raise self.problem.with_traceback(None)
        return self._snapshot

    def _make(self, options: Options, grants: tuple[Grant, ...], agent_paths: tuple[str, ...]) -> Policy:
        if grants:
            for grant in grants:
                check_grant(grant, self.locations)
            return with_grants(self.policy(options, (), agent_paths), grants, self.locations)
        snapshot = self._good()
        # A build follows symlinks as they are now, so they must be vetted as they are now.
        if self._vetting_used:
            self._vetted = vet(snapshot, self._record, self._baselines)
        self._vetting_used = True
        merged, name, locked = select(snapshot, self._vetted.layers, options)
        policy = build(snapshot, merged, name, options, agent_paths)
        warnings = [*notices.warnings(snapshot), *self.unusable_records, *policy.warnings]
        if count := len(self._vetted.waiting) + len(self._vetted.removals()):
            what = "1 change that waits" if count == 1 else f"{count:,} changes that wait"
            warnings.insert(0, f"The project's config has {what} for your trust. Run `sandgate trust`.")
        elif self.unusable_records:
            warnings[warnings.index(self.unusable_records[-1])] += " Run `sandgate trust` to start afresh."
        if self._unsaved:
            warnings.append(f"{self._unsaved} Until then, a rule that leaves the config ends at once.")
        policy = replace(policy, locked=locked)
        return replace(policy, warnings=(*filter(None, [open_home_warning(policy)]), *warnings))

    def _reload(self) -> list[str]:
        before, was_broken = self._snapshot, self.problem is not None
        self._reader = Reader(self._clock)
        try:
            changes = self._load({})
        except ConfigError as error:
            changes = []
            if before:
                # git can break a project's file from inside, and that must not hold up a revocation.
                with suppress(ConfigError):
                    changes = self._load(self._last_good)
            self.problem = error
            outcome = "The last good policy still applies." if before else "Nothing runs until it is fixed."
            return [f"{error.message} {outcome}", *changes]
        self.problem, self._unsaved = None, None
        if self._enforcing:
            try:
                self._save_baseline(lambda baseline: baseline)
                self._save_ignored()
            except SaveError as error:
                self._unsaved = error.message
        return ["The config is valid again.", *changes] if was_broken else changes

    def _load(self, stand_ins: Mapping[str, bytes | None]) -> list[str]:
        """Take the files as they are, but for `stand_ins`, and say what changed."""
        contents = dict(stand_ins)

        def read(path: str) -> bytes | None:
            if path not in contents:
                contents[path] = self._reader.read(path)
            return contents[path]

        before, baselines = self._snapshot, Baselines(self.locations, read)
        ignored = IgnoreBaselines(self.locations, read)
        after = load(self.locations, read, baselines.kept, ignored.with_lost_lines)
        record = TrustRecord.load(self.locations, read)
        vetted = vet(after, record, baselines)
        changes = (
            notices.changes(before, after) + _trust_changes(self._vetted, vetted, record) if before else []
        )
        self._snapshot, self._record, self._baselines, self._vetted = after, record, baselines, vetted
        self._ignored = ignored
        self._last_good = {path: content for path, content in contents.items() if configured_folder(path)}
        self._vetting_used = False
        self._policies.cache_clear()
        return changes

    def _update_baseline(self, change: Callable[[Baseline], Baseline]) -> bool:
        with self._lock:
            for _ in range(_SAVE_ATTEMPTS):
                if not self.problem and self._save_baseline(change):
                    return True
                self._reload()
            return False

    def _save_baseline(self, change: Callable[[Baseline], Baseline]) -> bool:
        """False if the stored one is unusable, or a file has changed since it was read."""
        stored = self._baselines[self.locations.project]
        if stored.problem:
            return False
        has_file = any(file.exists for file in project_files(self.locations.project))
        wanted = change(replace(stored, limits=self._vetted.limits, is_stored=stored.is_stored or has_file))
        if wanted == stored:
            return True
        with save_lock(self.locations):
            # An edit through Sandgate holds the lock, and what it removed must not be put back.
            if self.stale():
                return False
            wanted.save(self.locations)
            self._reader.read(baseline_path(self.locations))
            self._baselines.saved(self.locations.project, replace(wanted, is_stored=True))
        return True

    def _save_ignored(self) -> None:
        if unsaved := self._ignored.unsaved(self._ignore_files):
            with save_lock(self.locations):
                # What another process accepted meanwhile must not be put back.
                for root, files in () if self.stale() else unsaved.items():
                    self._reader.read(self._ignored.save(root, files))

    def _accept(self, vetted: Vetted) -> None:
        record = TrustRecord.load(self.locations)
        if vetted.waiting or record.problem:
            record.accepting(vetted.waiting).save(self.locations)
        for root in self._baselines.roots:
            folder = self.locations.at(root)
            stored = Baseline.load(folder)
            lost = {limit for place, limit in vetted.lost if place == root}
            accepted = stored.without(lost, vetted.waiting)
            if accepted != stored:
                accepted.save(folder)
        for root, files in self._ignored.unsaved(self._ignore_files, accepting=True).items():
            self._ignored.save(root, files)


def _trust_changes(before: Vetted, after: Vetted, record: TrustRecord) -> list[str]:
    sentences = []
    if any(wish in record.accepted and wish not in after.waiting for wish in before.waiting):
        sentences.append("The project's settings were trusted, and now apply.")
    if after.waiting.keys() - before.waiting.keys():
        sentences.append("What the project's config widens waits for your trust.")
    if after.lost - before.lost or set(after.lost_lines) - set(before.lost_lines):
        sentences.append("What the project's config lost still applies, until you accept that.")
    return sentences
