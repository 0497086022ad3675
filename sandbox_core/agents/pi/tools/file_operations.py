"""The six file tools. Each is carried out here, so what is opened is what was checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, BeforeValidator, Field

from ....errors import RefusedError
from ....files.base import FileTools, Search
from ....files.host import HostFiles
from ....files.ripgrep import first_matches
from ....session.commands.footer import describe
from ....session.server.call import Call, Operation, Result
from .file_results import grep_result, image_type

MAX_RESULTS = 100_000
MAX_CONTEXT_LINES = 1000
_CHUNK_BYTES = 256 * 1024


def _whole(low: int, high: int) -> BeforeValidator:
    """Models send fractions, zero and huge numbers, and pi's own tools take them all."""
    return BeforeValidator(lambda n: int(min(max(n, low), high)) if isinstance(n, int | float) else n)


Pattern = Annotated[str, Field(max_length=32_768, pattern=r"^[^\x00]*$")]


class OnPath(BaseModel):
    path: str = Field(max_length=4096)


class Read(OnPath):
    tool: Literal["read", "edit"] = "read"


class Write(OnPath):
    tool: Literal["write", "edit"] = "write"
    data: Base64Bytes


class Find(OnPath):
    pattern: Pattern
    limit: Annotated[int, _whole(1, MAX_RESULTS)] = 1000


class Grep(OnPath):
    """The fields of pi's tool. A strict model sends null for those that it leaves out."""

    pattern: Pattern
    glob: Pattern | None = None
    ignore_case: bool | None = Field(None, alias="ignoreCase")
    literal: bool | None = None
    context: Annotated[int | None, _whole(0, MAX_CONTEXT_LINES)] = None
    limit: Annotated[int | None, _whole(1, MAX_RESULTS)] = None


@contextmanager
def file_tools(call: Call, label: str) -> Iterator[FileTools]:
    with call.gatekeeper(label) as gatekeeper:
        backend = call.backend(gatekeeper.policy)
        # pi downloads ripgrep to its own folder on machines that have none.
        downloads = f"{call.session.locations.agent_dir}/bin"
        try:
            yield (backend and backend.file_tools(gatekeeper)) or HostFiles(
                gatekeeper, call.cancelled, downloads
            )
        except RefusedError:
            if not gatekeeper.refusals:
                raise
            raise RefusedError(describe(gatekeeper.policy, gatekeeper.refusals[-1])) from None


def _read(call: Call, asked: Read) -> Result:
    """The content goes ahead of the reply, as `output` events."""
    with file_tools(call, f"{asked.tool} {asked.path}") as files:
        if asked.tool == "edit" and isinstance(files, HostFiles):
            files.refuse_denied_write(asked.path)
        data = files.read(asked.path)
    for start in range(0, len(data), _CHUNK_BYTES):
        call.output("stdout", data[start : start + _CHUNK_BYTES])
    if call.cancelled.is_set():
        raise RefusedError("The read was aborted.")
    return {"image": image_type(data)}


def _write(call: Call, asked: Write) -> None:
    with file_tools(call, f"{asked.tool} {asked.path}") as files:
        files.write(asked.path, asked.data)


def _list(call: Call, asked: OnPath) -> Result:
    with file_tools(call, f"ls {asked.path}") as files:
        return {"entries": [{"name": e.name, "folder": e.folder} for e in files.entries(asked.path)]}


def _find(call: Call, asked: Find) -> Result:
    with file_tools(call, f"find {asked.pattern} in {asked.path}") as files:
        return {"paths": files.find(asked.path, asked.pattern, asked.limit)}


def _grep(call: Call, asked: Grep) -> Result:
    limit, context = asked.limit or 100, asked.context or 0
    # One match more than the limit shows whether there are more.
    search = Search(
        asked.pattern, asked.glob, bool(asked.ignore_case), bool(asked.literal), context, limit + 1
    )
    with file_tools(call, f"grep {asked.pattern} in {asked.path}") as files:
        lines = files.grep(asked.path, search)
    more = sum(line.matched for line in lines) > limit
    return grep_result(asked.path, first_matches(lines, limit, context), limit if more else None)


OPERATIONS = {
    "file.read": Operation(Read, _read),
    "file.write": Operation(Write, _write),
    "file.list": Operation(OnPath, _list),
    "file.find": Operation(Find, _find),
    "file.grep": Operation(Grep, _grep),
}
