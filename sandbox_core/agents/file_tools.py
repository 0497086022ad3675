"""The file tools of one call, whichever agent made it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ..errors import RefusedError
from ..files.base import FileTools
from ..files.host import HostFiles
from ..session.server.call import Call


@contextmanager
def file_tools(call: Call, label: str, *, writes: bool = False) -> Iterator[FileTools]:
    with call.gatekeeper(label) as gatekeeper:
        backend = call.backend(gatekeeper.policy)
        # pi downloads ripgrep to its own folder on machines that have none.
        downloads = f"{call.session.locations.agent_dir}/bin"
        on_host = backend.on_host(gatekeeper.policy) if backend else None
        own = backend and backend.file_tools(gatekeeper)
        recordings = call.session.recordings
        try:
            with recordings.of_tool(gatekeeper, on_host=not own) if writes else nullcontext():
                yield own or HostFiles(gatekeeper, call.cancelled, downloads, on_host)
        except RefusedError:
            if not gatekeeper.refusals:
                raise
            raise RefusedError(gatekeeper.describe(gatekeeper.refusals[-1])) from None


def image_type(data: bytes) -> str | None:
    """The type of an image that models accept."""
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        animated = b"acTL" in data[:4096].partition(b"IDAT")[0]
        return None if animated else "image/png"
    if data.startswith(b"\xff\xd8\xff"):
        return "image/jpeg"
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "image/gif"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp"
    if data.startswith(b"BM") and int.from_bytes(data[2:6], "little") == len(data) > 26:
        return "image/bmp"
    return None
