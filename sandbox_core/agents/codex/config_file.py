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
        text += (newline if text and not text.endswith("\n") else "") + "".join(tables)
        try:
            tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ConfigError(
                f"With Sandgate's hook it would not be valid TOML: {error}. Correct it, or write your own "
                "hooks as [[hooks.PreToolUse]] tables, and try again.",
                self.path,
            ) from None
        return text

    def removed(self, text: str, original: str) -> str:
        return _MARKED_TABLE.sub("", text)
