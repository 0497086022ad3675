"""The files that a patch in the format of `apply_patch` would change."""

import os

from ...errors import RefusedError
from .tool_call import ToolCall

_ADD, _UPDATE, _DELETE, _MOVE = "*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"
_HEADERS = (_ADD, _UPDATE, _DELETE, _MOVE)


def approved_patch(call: ToolCall, patch: str) -> str:
    """The patch, with each path as the agent should open it. Whatever might be a header counts as one."""
    lines = patch.split("\n")
    starts = [number for number, line in enumerate(lines) if line.strip().startswith(_HEADERS)]
    if not starts:
        raise RefusedError("The patch names no file.")
    path = ""
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        verb, _, written = lines[start].strip(" \t\r").partition(":")
        header, before, path = f"{verb}:", path, _path(call, written.strip(" \t"))
        # An update's own lines follow its new name.
        moves = end < len(lines) and lines[end].strip().startswith(_MOVE)
        shown = "\n".join(lines[start : len(lines) if moves else end])
        if header == _MOVE and before:
            call.may_remove(before, shown)
        target = call.may_edit(path, shown)
        if header == _DELETE:
            call.may_remove(path, shown)
        if target != path:
            lines[start] = f"{header} {target}"
    return "\n".join(lines)


def _path(call: ToolCall, written: str) -> str:
    """Programs differ on these spellings, so the file that was checked might not be the one they open."""
    path = call.absolute(written)
    plain = written and written.isprintable() and not written.startswith("~")
    if not plain or os.path.realpath(path) != os.path.realpath(os.path.join(call.cwd, written)):
        raise RefusedError(f"The patch names {written!r}. Write that as a plain absolute path.")
    return path
