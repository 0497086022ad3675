"""A config file's bytes as text, in whichever encoding an editor saved it."""

import codecs
import json
import os
import re
import stat
from dataclasses import dataclass

from ...errors import ConfigError
from ...policy.text import visible

MAX_FILE_BYTES = 4 * 1024 * 1024

LINE_BREAK = re.compile(r"\r\n|\n|\r")

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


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
    encoding = _encoding_of(content)
    body = content[len(encoding.mark) :]
    try:
        return body.decode(encoding.name), encoding
    except UnicodeDecodeError as error:
        before = body[: error.start].decode(encoding.name, "replace")
        problem = f"This is not valid {encoding.name.upper()}. Save the file as UTF-8."
        raise ConfigError(problem, path, *line_and_column(before, len(before))) from None


def _encoding_of(content: bytes) -> Encoding:
    for mark, name in _MARKS:
        if content.startswith(mark):
            return Encoding(name, mark)
    if content[:2].count(0) == 1 and len(content) > 1:
        return Encoding("utf-16-be" if content[0] == 0 else "utf-16-le")
    return Encoding()


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    lines = LINE_BREAK.split(text[:offset])
    return len(lines), len(lines[-1]) + 1


def shown(value: object) -> str:
    """A value as the file spells it, fit for a message."""
    return visible(json.dumps(value, ensure_ascii=False))
