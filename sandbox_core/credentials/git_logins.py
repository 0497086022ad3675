"""Answering git's requests for a login, which its helper inside the sandbox passes on."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import UsageError
from ..host.stored_logins import placeholder_at
from ..network.explanations import malformed
from ..policy.network_hosts import DEFAULT_PORTS, HostEntry, endpoint, split_endpoint
from ..policy.types import Action, Credential, Request
from .secret import Secret, Swap, fits_a_header
from .sources import KEPT_OUTSIDE

_MAX_QUERY_BYTES = 64 * 1024


@dataclass(frozen=True)
class Query:
    protocol: str
    host: str
    port: int
    # `path` and `username`, if git sent them.
    more: Mapping[str, str]

    @property
    def place(self) -> str:
        return endpoint(self.host, self.port).removesuffix(f":{DEFAULT_PORTS[self.protocol]}")

    @property
    def fields(self) -> dict[str, str]:
        """The host is the one that the user is asked about, however the command spelled it."""
        return {"protocol": self.protocol, "host": self.place, **self.more}

    @property
    def request(self) -> Request:
        reason = (
            f"{self.place} wants a login, which your git credential helper would give. {KEPT_OUTSIDE} "
            "They can then fetch all that you can. A push asks again."
        )
        credential = Credential(f"git login for {self.place}", (self.place,), reason)
        return Request(Action.CREDENTIAL, f"git:{self.place}", credential=credential)

    def secret(self, user: str, password: str) -> Secret:
        swaps = (
            Swap(placeholder_at(f"git {self.fields} {part}").encode(), os.fsencode(value), part == "user")
            for part, value in (("user", user), ("password", password))
        )
        return Secret(self.request, (HostEntry(self.host, self.port),), tuple(swaps))


def parse_query(data: bytes) -> tuple[Query | None, bytes] | None:
    """No query unless it asks for a web login. A command can neither store nor erase the user's."""
    text, ended, rest = data.partition(b"\n\n")
    if not ended:
        if len(data) > _MAX_QUERY_BYTES:
            raise malformed(f"A request for a login may hold {_MAX_QUERY_BYTES // 1024} KiB at most.")
        return None
    fields = {name: value for name, _, value in (it.partition("=") for it in os.fsdecode(text).split("\n"))}
    protocol = fields.get("protocol", "")
    more = {name: fields[name] for name in ("path", "username") if fields.get(name)}
    if not text.startswith(b"action=get\n") or protocol not in ("http", "https"):
        return None, rest
    try:
        host, port = split_endpoint(fields.get("host", ""), DEFAULT_PORTS[protocol])
    except UsageError:
        return None, rest
    return Query(protocol, host, port, more) if all(map(fits_a_header, more.values())) else None, rest


def answer(secret: Secret) -> bytes:
    user = next((swap.placeholder for swap in secret.swaps if swap.is_user_name), b"")
    password = next((swap.placeholder for swap in secret.swaps if not swap.is_user_name), b"")
    return b"username=%s\npassword=%s\n" % (user, password)
