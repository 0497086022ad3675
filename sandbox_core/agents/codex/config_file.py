"""Sandgate's tables in Codex's config.toml. A comment marks each, since Codex adds tables of its own."""

import re
import tomllib
from dataclasses import dataclass

from ...errors import ConfigError
from ..hooked.settings_files import Addition

MARK = "# sandgate"
_MARKED_TABLE = re.compile(rf"^(\r?\n)?\[[^\n]* {MARK}\r?\n(\w+ = [^\n]*\n)*", re.MULTILINE)


@dataclass
class TomlAddition(Addition):
    path: str
    # Each one's header, and its lines.
    tables: list[tuple[str, list[str]]]

    def added(self, text: str) -> str:
        newline = "\r\n" if "\r\n" in text else "\n"
        tables = [newline.join(["", f"{header} {MARK}", *lines, ""]) for header, lines in self.tables]
        if all(table in text for table in tables):
            return text
        text = self.removed(text, "")
        self._require_toml(text, "It is not valid TOML: {}. Correct it, and try again.")
        text += (newline if text and not text.endswith("\n") else "") + "".join(tables)
        self._require_toml(
            text,
            "Sandgate's hook cannot be added: {}. Write your own hooks as [[hooks.PreToolUse]] and "
            "[[hooks.PostToolUse]] tables, and try again.",
        )
        return text

    def removed(self, text: str, original: str) -> str:
        return _MARKED_TABLE.sub("", text)

    def _require_toml(self, text: str, otherwise: str) -> None:
        try:
            tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ConfigError(otherwise.format(error), self.path) from None
