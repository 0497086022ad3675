"""The secrets that a command has placeholders for when it starts."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping

from ..host.environment import is_denied, is_given
from ..host.requests import path_request
from ..host.settings_files import read_text
from ..host.stored_logins import PARSERS, VARIABLE, StoredLogin
from ..policy.decide import decide
from ..policy.model import Mask, Policy
from ..policy.network_hosts import parse_host_entry
from ..policy.patterns import as_entry
from ..policy.quiet import is_stripped
from ..policy.types import Action, Credential, Entry, Request
from .secret import Secret, Swap, fits_a_header

KEPT_OUTSIDE = "Commands get a placeholder, and the proxy puts in the real one."


def mask_request(mask: Mask) -> Request:
    reason = f"{mask.name} would be sent to {', '.join(mask.hosts)}. {KEPT_OUTSIDE}"
    allowed_by = Entry("credentials.envVars", mask.source)
    credential = Credential(mask.name, mask.hosts, reason, allowed_by=allowed_by)
    return Request(Action.CREDENTIAL, f"env:{mask.name}", credential=credential)


def masked_variable(mask: Mask, value: str, placeholder: str) -> Secret:
    swap = Swap(placeholder.encode(), os.fsencode(value))
    return Secret(mask_request(mask), tuple(map(parse_host_entry, mask.hosts)), (swap,))


def stored_logins(policy: Policy) -> Iterator[tuple[str, StoredLogin]]:
    """With each one's file. A file that is denied offers nothing, and one that is allowed needs no help."""
    for path, form in {rule.anchor: rule.note for rule in policy.files.host.settings}.items():
        if form in PARSERS and os.path.isfile(path) and os.path.realpath(path) == path:
            decision = decide(policy, path_request(Action.READ, path))
            if not decision.allowed and is_stripped(policy, path, decision):
                with contextlib.suppress(OSError, ValueError):  # The footer says why it was not applied.
                    for login in PARSERS[form](read_text(path)):
                        if not login.refers_to(lambda name: is_given(policy, name)):
                            yield path, login


def stored_secret(policy: Policy, env: Mapping[str, str], path: str, login: StoredLogin) -> Secret:
    def expanded(reference: re.Match[str]) -> str:
        return "" if is_denied(policy, reference[1]) else env.get(reference[1], "").strip()

    swaps = []
    for part in login.parts:
        value = VARIABLE.sub(expanded, part.value) if login.kind == "npm" else part.value
        value = part.decoded(value)
        usable = os.fsencode(value) if fits_a_header(value) else b""
        swaps.append(Swap(part.placeholder.encode(), usable, part.is_user_name))
    file = as_entry(path, project=policy.project, home=policy.home)
    reason = f"{file} has a login for {login.place}, and a request there asks for it. {KEPT_OUTSIDE}"
    credential = Credential(f"{os.path.basename(path)} login for {login.place}", (login.place,), reason)
    request = Request(Action.CREDENTIAL, f"{login.kind}:{login.place}", credential=credential)
    return Secret(request, login.hosts, tuple(swaps))
