"""A config file's bytes as text, in whichever encoding an editor saved it."""

import json
import os
import re
import stat
from dataclasses import dataclass

from ...errors import ConfigError
from ...policy.text import visible

MAX_FILE_BYTES = 4 * 1024 * 1024

LINE_BREAK = re.compile(r"\r\n|\n|\r")


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.name)


def read_bytes(path: str) -> bytes | None:
    """The file's content, or None if there is no such file."""
    try:
        # A repository can hold a link to a pipe or a terminal, where a plain open would wait.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise ConfigError("This is not a regular file. Replace it with one, or remove it.", path)
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigError(f"It cannot be read: {error.strerror}. Fix that, or remove it.", path) from None
    require_size(len(content), path)
    return content


def require_size(size: int, path: str) -> None:
    if size > MAX_FILE_BYTES:
        raise ConfigError(f"It is larger than the limit of {MAX_FILE_BYTES >> 20} MiB. Shorten it.", path)


def decode(content: bytes, path: str) -> tuple[str, Encoding]:
    name = json.detect_encoding(content).removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        # Under these names a save would take this machine's byte order, and not the file's.
        name += "-le" if content[0] == 0xFF else "-be"
    body = content.removeprefix("\ufeff".encode(name))
    try:
        return body.decode(name), Encoding(name, content[: len(content) - len(body)])
    except UnicodeDecodeError as error:
        before = body[: error.start].decode(name, "replace")
        problem = f"This is not valid {name.upper()}. Save the file as UTF-8."
        raise ConfigError(problem, path, *line_and_column(before, len(before))) from None


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    lines = LINE_BREAK.split(text[:offset])
    return len(lines), len(lines[-1]) + 1


def shown(value: object) -> str:
    """A value as the file spells it, fit for a message."""
    return visible(json.dumps(value, ensure_ascii=False))
