"""How a credential is listed, in the panel and by `sandgate status`."""

import time

from ..protocol.replies import CredentialInfo


def places(info: CredentialInfo) -> str:
    return ", ".join(info.places) or "nowhere yet"


def when_used(info: CredentialInfo, now: float) -> str:
    if info.last_used is None:
        return "not used yet"
    then = time.localtime(info.last_used)
    clock = time.strftime("%H:%M" if then[:3] == time.localtime(now)[:3] else "%b %d %H:%M", then)
    return f"used at {clock}" if info.uses == 1 else f"{info.uses:,} uses, last {clock}"


def state(info: CredentialInfo, now: float) -> str:
    return ("revoked; " if info.revoked else "") + when_used(info, now)
