"""What a write would change, for the prompt that asks about it."""

import difflib

# difflib's time grows with the square of the lines that differ.
MAX_COMPARED_LINES = 1500
MAX_SHOWN_CHARACTERS = 200_000
_CONTEXT = 3


def describe_write(path: str, old: bytes | None, new: bytes, *, exists: bool) -> str:
    """A unified diff. `old` is None if the file is new, or if its content may not be shown."""
    if b"\0" in new or b"\0" in (old or b""):
        return f"Binary content, {len(new):,} bytes."
    before = path if exists else "/dev/null"
    if exists and old is None:
        before += " (all of it is replaced; its content is not shown)"
    text = "\n".join([f"--- {before}", f"+++ {path}", *_hunks(_lines(old or b""), _lines(new))])
    if len(text) > MAX_SHOWN_CHARACTERS:
        left_out = len(text) - MAX_SHOWN_CHARACTERS
        return f"{text[:MAX_SHOWN_CHARACTERS]}\n[{left_out:,} more characters are not shown]"
    return text


def _lines(data: bytes) -> list[str]:
    return data.decode(errors="backslashreplace").removesuffix("\n").split("\n") if data else []


def _hunks(old: list[str], new: list[str]) -> list[str]:
    # Most writes change one part of a file, so only that part is compared.
    head = max(_shared_start(old, new) - _CONTEXT, 0)
    tail = max(_shared_start(old[head:][::-1], new[head:][::-1]) - _CONTEXT, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > MAX_COMPARED_LINES:
        groups = [[("replace", 0, len(old), 0, len(new))]]
    else:
        groups = [list(group) for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes()]
    lines = []
    for group in groups:
        first, last = group[0], group[-1]
        lines.append(f"@@ -{_span(head, first[1], last[2])} +{_span(head, first[3], last[4])} @@")
        for change, old_start, old_end, new_start, new_end in group:
            if change == "equal":
                lines += [" " + line for line in old[old_start:old_end]]
            else:
                lines += ["-" + line for line in old[old_start:old_end]]
                lines += ["+" + line for line in new[new_start:new_end]]
    return lines


def _shared_start(one: list[str], other: list[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _span(offset: int, start: int, end: int) -> str:
    return f"{offset + start + (end > start)},{end - start}"
