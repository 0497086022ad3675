"""One change to one config file: locked, reread, checked, recorded as trusted, then saved."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress

from ...errors import ConfigError, SaveError, UsageError
from ...faults import logged
from ...locations import Locations
from ...policy.types import Scope
from ..jsonc.parser import Document, parse
from ..jsonc.text import Encoding, decode, read_bytes, require_size
from ..load.snapshot import load
from ..load.sources import ConfigFile, config_files, load_layer, to_layer
from ..saving import replace_file, save_lock
from ..schema.layers import Layer
from ..trust.baseline import Baseline
from ..trust.limits import limits_of
from ..trust.record import TrustRecord, Wish, added, wish_set

# Takes the text, or None if there is no file, and gives the same back.
Rewrite = Callable[[str | None], str | None]
# Picks the wishes that the user asked for outright, though the file may have had them already.
Meant = Callable[[Wish], bool]


def read_text(path: str) -> tuple[str | None, Encoding]:
    content = read_bytes(path)
    return (None, Encoding()) if content is None else decode(content, path)


def as_utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise UsageError("A name that is not valid UTF-8 cannot be saved. Use its parent folder.") from None


def checked(file: ConfigFile, text: str, locations: Locations) -> Layer:
    """The layer that `text` would give. Raises ConfigError if saving it would break the config."""
    content = as_utf8(text)
    require_size(len(content), file.path)
    layer = to_layer(file, parse(text, file.path), locations.home)
    if layer.members("bySandbox"):
        try:
            load(locations, lambda path: content if path == file.path else read_bytes(path))
        except ConfigError as error:
            if error.file == file.path:
                raise
    return layer


def rewrite(file: ConfigFile, locations: Locations, change: Rewrite, meant: Meant | None = None) -> bool:
    """Whether the file changed."""
    with save_lock(locations):
        old, encoding = read_text(file.path)
        new = change(old)
        layer = checked(file, new or "", locations)
        content = None if new is None else encoding.encode(new)
        require_size(len(content or b""), file.path)
        record = trusted = TrustRecord.load(locations)
        baseline = lowered = Baseline.load(locations)
        if file.scope is Scope.PROJECT:
            _refuse_planted_link(file, locations)
            trusted, lowered = _records_after(record, baseline, file, old, layer, locations, meant)
        # The records go first, so that no session sees the change as waiting.
        with ExitStack() as undo:
            for was, now in ((record, trusted), (baseline, lowered)):
                if now != was:
                    now.save(locations)
                    undo.callback(_restore, was, locations)
            if new != old:
                replace_file(file.path, content)
            undo.pop_all()
        return new != old


def _restore(record: TrustRecord | Baseline, locations: Locations) -> None:
    with logged("taking back the trust for a save that failed", SaveError):
        record.save(locations)


def editing(path: str, edit: Callable[[Document], Document]) -> Rewrite:
    """A rewrite that never touches a file which it cannot parse."""

    def change(text: str | None) -> str | None:
        edited = edit(parse(text or "", path)).text
        return text if edited == (text or "") else edited

    return change


def _records_after(
    record: TrustRecord,
    baseline: Baseline,
    file: ConfigFile,
    old: str | None,
    layer: Layer,
    locations: Locations,
    meant: Meant | None,
) -> tuple[TrustRecord, Baseline]:
    """The edit is accepted, and nothing that was waiting before it."""
    after = wish_set([layer], locations)
    asked = set(filter(meant, after)) if meant else set()
    others = []
    for other in config_files(locations):
        if other.scope is Scope.PROJECT and other != file:
            with suppress(ConfigError):  # The store reports a broken file.
                others.append(load_layer(other, locations.home))
    try:
        old_layer = to_layer(file, parse(old or "", file.path), locations.home)
    except ConfigError:
        # Repairing a cloned file says nothing about what it wishes for, or has lost.
        old_layer = layer
    before, elsewhere = wish_set([old_layer], locations), wish_set(others, locations)
    removed = added(after | elsewhere, before)
    new = (added(before | elsewhere, after) - record.declined) | asked
    if baseline.is_stored:
        set_anew = {wish.key for wish in new if not isinstance(layer.values[wish.key], list)}
        given_up = limits_of([*others, old_layer]) - limits_of([*others, layer])
        baseline = baseline.without(
            given_up | {each for each in baseline.limits if each.key in set_anew}, new
        )
    return record.dropping(removed).accepting(new) if new or removed else record, baseline


def _refuse_planted_link(file: ConfigFile, locations: Locations) -> None:
    """A cloned repository chooses where its links lead, and a save must not land just anywhere."""
    target = os.path.realpath(file.path)
    if target == file.path:
        return
    if any(os.path.realpath(f.path) == target for f in config_files(locations) if f.scope is Scope.GLOBAL):
        raise SaveError(f"{file.path} is a link to your global config. Save globally, or remove the link.")
    if os.path.islink(file.path) and not os.path.exists(target):
        raise SaveError(
            f"{file.path} is a link to {target}, which is missing. Create it, or remove the link."
        )
