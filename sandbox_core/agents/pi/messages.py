"""The operations that serve the bridge, and their replies. docs/pi.md lists them."""

from typing import Annotated, Any, Generic, Literal

from pydantic import Base64Bytes, BeforeValidator, ConfigDict, Field, RootModel

from ...files.base import Listed
from ...protocol.replies import Done, LazyModel, Prompt
from ...protocol.requests import Reply, SessionRequest
from .screens import Notice, Screen, Text

MAX_RESULTS = 100_000
MAX_CONTEXT_LINES = 1000


def _whole(low: int, high: int) -> BeforeValidator:
    """Models send fractions, zero and huge numbers, and pi's own tools take them all."""
    return BeforeValidator(lambda n: int(min(max(n, low), high)) if isinstance(n, int | float) else n)


Pattern = Annotated[str, Field(max_length=32_768, pattern=r"^[^\x00]*$")]


class BridgeState(LazyModel):
    footer: Text | None
    notice: Notice | None
    instructions: str
    # For the next session, if this one dies.
    flags: list[str] | None
    # For a child pi.
    environment: dict[str, str]
    # The browser tool's definition, while it is on offer.
    browser: dict[str, Any] | None


class GetBridgeState(SessionRequest[BridgeState]):
    op = "pi.state"

    flags: list[str] = Field(default_factory=list)


class ApproveOtherTool(SessionRequest[Done]):
    """For any tool that the bridge does not carry out itself."""

    op = "pi.tool"

    name: str
    arguments: Any = None
    capabilities: Any = None
    # The file of the extension that registered it.
    source: str = ""


class NextScreen(RootModel[Screen]):
    model_config = ConfigDict(defer_build=True)


class SlashStep(SessionRequest[NextScreen]):
    op = "pi.command"

    name: str
    # The first step has what the user typed, and each later one the words of a choice.
    typed: str | None = Field(None, max_length=100_000)
    words: list[str] = Field(default_factory=list)


class PromptStep(SessionRequest[NextScreen]):
    op = "pi.prompt"

    prompt: Prompt
    words: list[str] = Field(default_factory=list)
    keyboard: bool = False


class Completion(LazyModel):
    value: str
    label: str
    description: str


class Completions(LazyModel):
    items: list[Completion]


class Complete(SessionRequest[Completions]):
    op = "pi.complete"

    name: str
    typed: str | None = Field(None, max_length=100_000)


class Browsed(LazyModel):
    """The page's text goes ahead of this, as `output` events."""

    failed: bool
    footer: str
    images: list[dict[str, str]]


class Browse(SessionRequest[Browsed]):
    op = "pi.browser"

    url: str = Field(min_length=1)
    action: Literal["text", "html", "links", "screenshot", "eval"] | None = None
    selector: str | None = None
    expression: str | None = None


class FileRequest(SessionRequest[Reply], Generic[Reply]):
    path: str = Field(max_length=4096)


class FileContent(LazyModel):
    """The bytes go ahead of this, as `output` events."""

    # Its media type, if it is a picture.
    image: str | None


class ReadFile(FileRequest[FileContent]):
    op = "file.read"

    tool: Literal["read", "edit"] = "read"


class WriteFile(FileRequest[Done]):
    op = "file.write"

    tool: Literal["write", "edit"] = "write"
    data: Base64Bytes


class FolderContent(LazyModel):
    entries: list[Listed]


class ListFolder(FileRequest[FolderContent]):
    op = "file.list"


class FoundPaths(LazyModel):
    paths: list[str]


class FindPaths(FileRequest[FoundPaths]):
    op = "file.find"

    pattern: Pattern
    limit: Annotated[int, _whole(1, MAX_RESULTS)] = 1000


class ToolResult(LazyModel):
    """In the shape that pi's own tools give."""

    content: list[dict[str, str]]
    details: dict[str, object]


class Grep(FileRequest[ToolResult]):
    """The fields of pi's tool. A strict model sends null for those that it leaves out."""

    op = "file.grep"

    pattern: Pattern
    glob: Pattern | None = None
    ignore_case: bool | None = Field(None, alias="ignoreCase")
    literal: bool | None = None
    context: Annotated[int | None, _whole(0, MAX_CONTEXT_LINES)] = None
    limit: Annotated[int | None, _whole(1, MAX_RESULTS)] = None
