"""How a credential is drawn."""

import time
from collections.abc import Iterable, Iterator

from textual.content import Content

from sandbox_core.protocol.replies import CredentialInfo
from sandbox_core.wording import credentials as wording

from ..kit.sheet import Row, fact
from ..kit.text import clip, dim, safe, spread

COLUMN = 6


def _mark(info: CredentialInfo) -> Content:
    if info.revoked:
        return safe("✗ ", "$error")
    return safe("● ", "$success") if info.uses else dim("○ ")


def card_rows(credentials: Iterable[CredentialInfo]) -> Iterator[Row]:
    for info in credentials:
        yield Row(safe(info.name), _mark(info))
        yield Row(
            safe(wording.places(info), "$secondary"), dim("  → "), dim(wording.state(info, time.time()))
        )


def list_line(info: CredentialInfo, first: bool, width: int) -> Content:
    """A credential takes two lines, since one key may be listed for several places."""
    if first:
        return _mark(info) + spread(safe(info.name), safe("revoked" * info.revoked, "$error"), width - 2)
    return dim("  → ") + clip(safe(wording.places(info), "$secondary"), width - 4)


def details(info: CredentialInfo) -> Iterator[Row]:
    yield fact("Name", safe(info.name, "bold"), COLUMN)
    yield fact("For", wording.places(info), COLUMN)
    yield fact("When", wording.state(info, time.time()), COLUMN)
    if info.last_use:
        yield fact("Last", info.last_use, COLUMN)
    yield fact("Id", dim(info.id), COLUMN)
