"""The config of one project, kept current. Any thread may use a store."""

import threading
import time
from dataclasses import replace
from functools import lru_cache

from ..errors import ConfigError, SaveError, UsageError
from ..locations import Locations
from ..policy.model import Policy
from ..policy.types import Grant
from . import notices
from .flags import Options
from .load.reader import Reader, WallClock
from .load.snapshot import Snapshot, load
from .load.sources import ConfigFile, config_files
from .resolve.policy import build, select, with_grants
from .saving import save_lock
from .schema.grants import check_grant
from .schema.layers import Merged
from .trust.record import TrustRecord, Wish, added, wish_set
from .trust.vetting import Vetted, vet

_CACHED_POLICIES = 32


class ConfigStore:
    """It reads the files when made. A broken file never raises there: see `problem`."""

    def __init__(self, locations: Locations, clock: WallClock = time) -> None:
        self.locations = locations
        self.problem: ConfigError | None = None
        self._lock = threading.RLock()
        self._clock = clock
        self._reader = Reader(clock)
        self._snapshot: Snapshot | None = None
        self._record = TrustRecord()
        self._vetted = Vetted((), {})
        self._vetting_used = False
        self._policies = lru_cache(_CACHED_POLICIES)(self._make)
        # What has ever waited here. Emptying a file and restoring it must not pass for an edit.
        self._has_waited: set[Wish] = set()
        self._edited_unwatched = False
        self._reload(accept_edits=False)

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

    def refresh(self, accept_edits: bool = False, *, force: bool = False) -> list[str] | None:
        """None if no file changed; otherwise sentences that say what did, which may be none.

        With `accept_edits`, what the project's files gained counts as trusted. `force` also looks
        again at symlinks and toolchains.
        """
        with self._lock:
            return self._reload(accept_edits) if force or self.stale() else None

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

    def untrusted(self) -> tuple[list[str], str] | None:
        """What the project's files want beyond the global policy, and a digest of exactly that."""
        vetted = self._vetted
        return (list(vetted.waiting.values()), vetted.digest) if vetted.waiting else None

    def trust(self, digest: str) -> None:
        """Accept what `untrusted()` showed, unless the files have changed since."""
        with self._lock:
            self._reload(accept_edits=False)
            if self.problem:
                raise self.problem
            if self._vetted.waiting and digest != self._vetted.digest:
                raise UsageError("The project's config changed after it was shown. Look at it again.")
            self._accept(set(self._vetted.waiting))
            self._reload(accept_edits=False)

    def _good(self) -> Snapshot:
        if self._snapshot is not None and self._snapshot.projects_moved():
            self._reload(accept_edits=False)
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
            self._vetted = vet(snapshot, self._record)
        self._vetting_used = True
        merged, name, locked = select(snapshot, self._vetted.layers, options)
        policy = build(snapshot, merged, name, options, agent_paths)
        warnings = [*notices.warnings(snapshot), *filter(None, [self._record.problem]), *policy.warnings]
        if count := len(self._vetted.waiting):
            what = "1 setting that waits" if count == 1 else f"{count:,} settings that wait"
            warnings.insert(0, f"The project's config has {what} for your trust. Run `sandgate trust`.")
        return replace(policy, locked=locked, warnings=tuple(warnings))

    def _reload(self, accept_edits: bool) -> list[str]:
        before, was_broken = self._snapshot, self.problem is not None
        self._reader = Reader(self._clock)
        try:
            after = load(self.locations, self._reader.read)
        except ConfigError as error:
            self.problem = error
            self._edited_unwatched |= not accept_edits
            outcome = "The last good policy still applies." if before else "Nothing runs until it is fixed."
            return [f"{error.message} {outcome}"]
        sentences = ["The config is valid again."] if was_broken else []
        record = TrustRecord.load(self.locations, self._reader.read)
        vetted = vet(after, record)
        if before is not None:
            sentences += notices.changes(before, after)
            if accept_edits and not self._edited_unwatched and vetted.waiting:
                try:
                    if self._accept_edit(before, vetted):
                        record = TrustRecord.load(self.locations, self._reader.read)
                        vetted = vet(after, record)
                except SaveError as error:
                    sentences.append(error.message)
            sentences += _trust_changes(self._vetted, vetted, record)
        self._snapshot, self._record, self._vetted, self.problem = after, record, vetted, None
        self._vetting_used = self._edited_unwatched = False
        self._has_waited.update(vetted.waiting)
        self._policies.cache_clear()
        return sentences

    def _accept_edit(self, before: Snapshot, vetted: Vetted) -> bool:
        old = wish_set(before.project_layers, self.locations) | self._has_waited | self._record.declined
        new = added(old, vetted.waiting)
        self._accept(new)
        return bool(new)

    def _accept(self, wishes: set[Wish]) -> None:
        if wishes:
            with save_lock(self.locations):
                TrustRecord.load(self.locations).accepting(wishes).save(self.locations)


def _trust_changes(before: Vetted, after: Vetted, record: TrustRecord) -> list[str]:
    sentences = []
    if any(wish in record.accepted for wish in before.waiting):
        sentences.append("The project's settings were trusted, and now apply.")
    if after.waiting.keys() - before.waiting.keys():
        sentences.append("What the project's config widens waits for your trust.")
    return sentences
