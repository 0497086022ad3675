"""OpenCode's file tools, carried out by the session. OpenCode itself shortens a long result."""

from base64 import b64encode

from ...errors import FileError
from ...files.base import Search
from ..file_tools import image_type
from ..hooked.tool_call import ToolCall
from ..hooked.translator import Json

MAX_RESULTS = 100
_USUAL_LINES = 2000
_MOST_LINE_CHARACTERS = 2000


def _read(call: ToolCall) -> Json:
    path = call.absolute(call.text("filePath"))
    with call.files(path) as files:
        if files.is_folder(path):
            return _lines(sorted(entry.name + "/" * entry.folder for entry in files.entries(path)))
        data = files.read(path)
    if kind := "application/pdf" if data.startswith(b"%PDF-") else image_type(data):
        attached = {"type": "file", "mime": kind, "url": f"data:{kind};base64,{b64encode(data).decode()}"}
        return {"output": "The file is attached.", "attachments": [attached]}
    if b"\0" in data[:8192]:
        raise FileError(f"{path} is a binary file.")
    lines = data.decode(errors="replace").removesuffix("\n").split("\n")
    first = max(int(call.number("offset", 1)), 1)
    wanted = lines[first - 1 :][: int(call.number("limit", _USUAL_LINES))]
    shown = [f"{number}: {line[:_MOST_LINE_CHARACTERS]}" for number, line in enumerate(wanted, first)]
    if (after := first + len(wanted)) <= len(lines):
        shown.append(f"(The file has {len(lines)} lines. Use offset={after} to go on.)")
    return _lines(shown)


def _write(call: ToolCall) -> Json:
    path = call.absolute(call.text("filePath"))
    with call.files(path, writes=True) as files:
        files.write(path, _encoded(call, "content"))
    return {"output": f"Wrote {path}."}


def _edit(call: ToolCall) -> Json:
    path, old, new = (
        call.absolute(call.text("filePath")),
        _encoded(call, "oldString"),
        _encoded(call, "newString"),
    )
    with call.files(path, writes=True) as files:
        files.refuse_denied_write(path)
        data = b"" if not old and files.is_folder(path) is None else files.read(path)
        # Models write LF, whatever the file has.
        if b"\r\n" in data and (old not in data or b"\n" not in old):
            old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
        count = data.count(old)
        if count == 0 or (data and not old):
            raise FileError(f"oldString is not in {path}. Read the file, and copy the text exactly.")
        if count > 1 and call.arguments.get("replaceAll") is not True:
            raise FileError(f"oldString is in {path} {count} times. Give more of it, or set replaceAll.")
        files.write(path, data.replace(old, new))
    return {"output": f"Edited {path}."}


def _grep(call: ToolCall) -> Json:
    root, pattern = call.absolute(call.text("path", ".")), call.text("pattern")
    with call.files(f"{pattern} in {root}") as files:
        lines = files.grep(root, Search(pattern, call.text("include", "") or None, limit=MAX_RESULTS + 1))
    return _results([f"{line.path}:{line.number}: {line.text[:_MOST_LINE_CHARACTERS]}" for line in lines])


def _glob(call: ToolCall) -> Json:
    root, pattern = call.absolute(call.text("path", ".")), call.text("pattern")
    with call.files(f"{pattern} in {root}") as files:
        return _results(files.find(root, pattern, MAX_RESULTS + 1))


def _encoded(call: ToolCall, key: str) -> bytes:
    return call.text(key).encode(errors="replace")


def _results(found: list[str]) -> Json:
    more = [f"(Only the first {MAX_RESULTS} are shown. Narrow the search.)"] * (len(found) > MAX_RESULTS)
    return _lines(found[:MAX_RESULTS] + more or ["Nothing was found."])


def _lines(lines: list[str]) -> Json:
    return {"output": "\n".join(lines)}


FILE_TOOLS = {"read": _read, "write": _write, "edit": _edit, "grep": _grep, "glob": _glob}
