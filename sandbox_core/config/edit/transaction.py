"""One change to one config file: locked, reread, checked, recorded as trusted, then saved."""

import os
from collections.abc import Callable
from contextlib import suppress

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
        if file.scope is Scope.PROJECT:
            _refuse_planted_link(file, locations)
            trusted = _record_after(record, file, old, layer, locations, meant)
        # The record goes first, so that no session sees the change as waiting.
        if trusted != record:
            trusted.save(locations)
        try:
            if new != old:
                replace_file(file.path, content)
        except SaveError:
            if trusted != record:
                with logged("taking back the trust for a save that failed", SaveError):
                    record.save(locations)
            raise
        return new != old


def editing(path: str, edit: Callable[[Document], Document]) -> Rewrite:
    """A rewrite that never touches a file which it cannot parse."""

    def change(text: str | None) -> str | None:
        edited = edit(parse(text or "", path)).text
        return text if edited == (text or "") else edited

    return change


def _record_after(
    record: TrustRecord,
    file: ConfigFile,
    old: str | None,
    layer: Layer,
    locations: Locations,
    meant: Meant | None,
) -> TrustRecord:
    after = wish_set([layer], locations)
    asked = set(filter(meant, after)) if meant else set()
    try:
        before = wish_set([to_layer(file, parse(old or "", file.path), locations.home)], locations)
    except ConfigError:
        # Repairing a cloned file says nothing about what it wishes for.
        return record.accepting(asked) if asked else record
    elsewhere: set[Wish] = set()
    for other in config_files(locations):
        if other.scope is Scope.PROJECT and other != file:
            with suppress(ConfigError):  # The store reports a broken file.
                elsewhere |= wish_set([load_layer(other, locations.home)], locations)
    removed = added(after | elsewhere, before)
    new = (added(before | elsewhere, after) - record.declined) | asked
    return record.dropping(removed).accepting(new) if new or removed else record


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
