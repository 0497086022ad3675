"""Tells a refresh of git's index, as by `git status` or a shell's prompt, from a change to what is staged.

The format is that of gitformat-index(5).
"""

import contextlib
import hashlib
import struct

_HEADER = struct.Struct(">4sII")
_EXTENSION = struct.Struct(">4sI")
# An entry starts with what git last saw of the file on disk. Of that, only the mode is staged.
_MODE, _OBJECT = slice(24, 28), 40
_EXTENDED, _NAME_LENGTH = 0x4000, 0xFFF
# Those that git can work out again.
_CACHES = (b"TREE", b"UNTR", b"FSMN", b"EOIE", b"IEOT")
# Some 300,000 files.
MAX_INDEX_BYTES = 32 << 20


def is_index(path: str) -> bool:
    return path.endswith("/index") and "/.git/" in path


def staged_digest(descriptor: int) -> str:
    """Closes the file. Empty if it is no index that this can read."""
    with open(descriptor, "rb") as file:
        data = file.read(MAX_INDEX_BYTES)
    # The file does not say whether the repository uses SHA-1 or SHA-256.
    for hash_size in (20, 32):
        with contextlib.suppress(ValueError, IndexError, struct.error):
            return hashlib.sha256(b"".join(_staged_parts(data, hash_size))).hexdigest()
    return ""


def _staged_parts(data: bytes, hash_size: int) -> list[bytes]:
    signature, version, count = _HEADER.unpack_from(data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError
    parts, start = [data[: _HEADER.size]], _HEADER.size
    for _ in range(count):
        name = start + _OBJECT + hash_size + 2
        flags = data[name - 2] << 8 | data[name - 1]
        name += 2 if flags & _EXTENDED else 0
        if version == 4:
            # First comes the number of bytes to drop from the name before.
            while data[name] & 0x80:
                name += 1
            end = data.index(0, name + 1) + 1
        else:
            end = data.index(0, name)
            if min(end - name, _NAME_LENGTH) != flags & _NAME_LENGTH:
                raise ValueError
            end += 8 - (end - start) % 8
        parts += data[start + _MODE.start : start + _MODE.stop], data[start + _OBJECT : end]
        start = end
    while start < len(data) - hash_size:
        signature, size = _EXTENSION.unpack_from(data, start)
        end = start + _EXTENSION.size + size
        if signature not in _CACHES:
            parts.append(data[start:end])
        start = end
    if start != len(data) - hash_size:
        raise ValueError
    return parts
