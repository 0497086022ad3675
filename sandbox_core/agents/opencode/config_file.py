"""Sandgate's entries in OpenCode's config."""

from ...config.jsonc import splice
from ...config.jsonc.parser import parse
from ..hooked.settings_files import JsonAddition, parse_settings


class OpenCodeAddition(JsonAddition):
    """`permission` may be one word, which stands for a rule for every tool."""

    def added(self, text: str) -> str:
        if isinstance(word := parse_settings(text, self.path).get("permission"), str):
            text = splice.put(parse(text, self.path), ("permission",), {"*": word}).text
        return super().added(text)
