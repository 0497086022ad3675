"""Adding Sandgate to an agent's own settings, and taking it out again. The rest of a file is kept."""

import json
from abc import ABC, abstractmethod
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...config.jsonc import splice
from ...config.jsonc.parser import Document, parse
from ...config.jsonc.text import Encoding, decode, read_bytes
from ...config.saving import replace_file, save_lock
from ...errors import ConfigError, SaveError
from ...locations import Locations
from ..base import FileChange
from .launches import folder_of

Keys = tuple[str, ...]
_ABSENT = object()


class Addition(ABC):
    path: str

    @abstractmethod
    def added(self, text: str) -> str:
        """Adding twice is the same as adding once."""

    @abstractmethod
    def removed(self, text: str, original: str) -> str:
        """For a file that has changed since. `original` is what it held before the addition."""


@dataclass
class OwnFile(Addition):
    path: str
    content: str

    def added(self, text: str) -> str:
        return self.content

    def removed(self, text: str, original: str) -> str:
        return original


@dataclass
class JsonAddition(Addition):
    path: str
    values: Mapping[Keys, Any]
    # What each list must hold.
    items: Mapping[Keys, list[Any]] = field(default_factory=dict)

    def added(self, text: str) -> str:
        document = _object(text, self.path)
        for keys, value in self.values.items():
            if value_at(document.value, keys, _ABSENT) != value:
                document = splice.put(document, keys, value)
        for keys, items in self.items.items():
            present = value_at(document.value, keys)
            if present is None:
                document = splice.put(document, keys, items)
            elif not isinstance(present, list):
                raise document.error(keys, "This must be a list. Correct it, and try again.")
            elif missing := [item for item in items if item not in present]:
                document = splice.extend(document, keys, missing)
        return document.text

    def removed(self, text: str, original: str) -> str:
        document, before = _object(text, self.path), _object(original, self.path).value
        for keys, value in self.values.items():
            if value_at(document.value, keys, _ABSENT) == value:
                old = value_at(before, keys, _ABSENT)
                document = (
                    splice.delete(document, keys) if old is _ABSENT else splice.put(document, keys, old)
                )
        for keys, items in self.items.items():
            for item in items:
                present = value_at(document.value, keys)
                if isinstance(present, list) and item in present and item not in value_at(before, keys, ()):
                    document = splice.delete(document, (*keys, present.index(item)))
        for keys in (*self.values, *self.items):
            for above in (keys[:length] for length in range(len(keys), 0, -1)):
                if value_at(document.value, above) in ({}, []) and value_at(before, above) is None:
                    document = splice.delete(document, above)
        return document.text


def value_at(settings: Any, keys: Keys, default: Any = None) -> Any:
    for key in keys:
        if not isinstance(settings, dict) or key not in settings:
            return default
        settings = settings[key]
    return settings


def read_text(path: str) -> str:
    """Empty if there is no such file."""
    return _decoded(read_bytes(path), path)[0]


def read_settings(path: str) -> dict[str, Any]:
    return parse_settings(read_text(path), path)


def parse_settings(text: str, path: str) -> dict[str, Any]:
    settings: dict[str, Any] = _object(text, path).value
    return settings


def _object(text: str, path: str) -> Document:
    document = parse(text, path)
    if not isinstance(document.value, dict):
        raise ConfigError("The settings must be one JSON object. Correct that, and try again.", path)
    return document


def _decoded(content: bytes | None, path: str) -> tuple[str, Encoding]:
    return decode(content, path) if content else ("", Encoding())


class Installer:
    """It keeps a receipt of each file as it was and as it became, so that removal restores every byte."""

    def __init__(self, locations: Locations, agent: str) -> None:
        self._locations = locations
        self._receipt_path = f"{folder_of(locations, agent)}/receipt.json"

    def plan(self, additions: Iterable[Addition], remove: bool) -> list[FileChange]:
        changes = []
        for addition in additions:
            now = read_bytes(addition.path)
            text, encoding = _decoded(now, addition.path)
            after = self._without(addition, now) if remove else encoding.encode(addition.added(text))
            if after != now:
                changes.append(FileChange(addition.path, now, after))
        return changes

    def apply(self, changes: Iterable[FileChange], additions: Iterable[Addition], remove: bool) -> None:
        by_path = {addition.path: addition for addition in additions}
        with save_lock(self._locations):
            receipt = self._receipt()
            for change in changes:
                if read_bytes(change.path) != change.before:
                    raise SaveError(f"{change.path} has changed meanwhile, so it was left alone. Try again.")
                if not remove:
                    known = change.path in receipt
                    original = self._without(by_path[change.path], change.before) if known else change.before
                    receipt[change.path] = [_stored(original), _stored(change.after)]
                    self._save(receipt)
                replace_file(change.path, change.after)
                if remove:
                    receipt.pop(change.path, None)
                    self._save(receipt)

    def _without(self, addition: Addition, now: bytes | None) -> bytes | None:
        original, written = map(_restored, self._receipt().get(addition.path, (None, None)))
        if now is None or now == written:
            return now and original
        text, encoding = _decoded(now, addition.path)
        left = addition.removed(text, _decoded(original, addition.path)[0])
        return encoding.encode(left) if left or original is not None or left == text else None

    def _receipt(self) -> dict[str, list[str | None]]:
        return read_settings(self._receipt_path)

    def _save(self, receipt: Mapping[str, object]) -> None:
        replace_file(self._receipt_path, json.dumps(receipt).encode() if receipt else None, private=True)


def _stored(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()


def _restored(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)
