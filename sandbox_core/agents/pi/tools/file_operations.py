"""The six file tools. Each is carried out here, so what is opened is what was checked."""

from ....errors import RefusedError
from ....files.base import Search
from ....files.host import HostFiles
from ....files.ripgrep import first_matches
from ....session.server.call import Call, Operations
from ...file_tools import file_tools, image_type
from ..messages import (
    FileContent,
    FindPaths,
    FolderContent,
    FoundPaths,
    Grep,
    ListFolder,
    ReadFile,
    ToolResult,
    WriteFile,
)
from .file_results import grep_result

_CHUNK_BYTES = 256 * 1024

OPERATIONS = Operations()


@OPERATIONS.handler()
def _read(call: Call, asked: ReadFile) -> FileContent:
    with file_tools(call, f"{asked.tool} {asked.path}") as files:
        if asked.tool == "edit" and isinstance(files, HostFiles):
            files.refuse_denied_write(asked.path)
        data = files.read(asked.path)
    if asked.tool == "edit":
        call.peer.edits[asked.path] = call.run
    for start in range(0, len(data), _CHUNK_BYTES):
        call.output("stdout", data[start : start + _CHUNK_BYTES])
    if call.cancelled.is_set():
        raise RefusedError("The read was aborted.")
    return FileContent(image=image_type(data))


@OPERATIONS.handler()
def _write(call: Call, asked: WriteFile) -> None:
    if asked.tool == "edit":
        call.run = call.peer.edits.pop(asked.path, "")
    with file_tools(call, f"{asked.tool} {asked.path}", writes=True) as files:
        files.write(asked.path, asked.data)


@OPERATIONS.handler()
def _list(call: Call, asked: ListFolder) -> FolderContent:
    with file_tools(call, f"ls {asked.path}") as files:
        return FolderContent(entries=files.entries(asked.path))


@OPERATIONS.handler()
def _find(call: Call, asked: FindPaths) -> FoundPaths:
    with file_tools(call, f"find {asked.pattern} in {asked.path}") as files:
        return FoundPaths(paths=files.find(asked.path, asked.pattern, asked.limit))


@OPERATIONS.handler()
def _grep(call: Call, asked: Grep) -> ToolResult:
    limit, context = asked.limit or 100, asked.context or 0
    # One match more than the limit shows whether there are more.
    search = Search(
        asked.pattern, asked.glob, bool(asked.ignore_case), bool(asked.literal), context, limit + 1
    )
    with file_tools(call, f"grep {asked.pattern} in {asked.path}") as files:
        lines = files.grep(asked.path, search)
    more = sum(line.matched for line in lines) > limit
    return grep_result(asked.path, first_matches(lines, limit, context), limit if more else None)
