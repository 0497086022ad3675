"""What no model may approve, however sure it is: a small one can rate `rm -rf ~` as low risk."""

import ipaddress
import os
import re

from ..host.requests import path_request
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.network_hosts import is_socket_path
from ..policy.patterns import within
from ..policy.types import Action, Decision, Ground, Outcome, Request

_GUARDED = (Ground.SECRET, Ground.PROTECTED, Ground.DENIED, Ground.OWN)
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_BETWEEN_WORDS = re.compile(r"[\s\0;&|<>()`=:,@\[\]]+")


def may_review(request: Request, decision: Decision) -> bool:
    """Only what asks because no rule speaks of it: no secret, protected path, denial or local service."""
    if decision.outcome is not Outcome.ASK or decision.ground is not Ground.DEFAULT:
        return False
    if request.action is Action.COMMAND:
        return decision.rule is None  # otherwise askPrefixes has it
    return request.action is not Action.CONNECT or not (request.address or _is_local(request.target))


def guarded_path_in(policy: Policy, text: str) -> str | None:
    """A word of `text` that names a secret, a protected or denied path, or a folder that holds secrets.

    Outside the sandbox no rule protects these. This sees plain mentions only: a script can hide one.
    """
    for word in dict.fromkeys(_BETWEEN_WORDS.split(re.sub(r"""['"\\]""", "", text))):
        if not word or len(word) > 1024:
            continue
        path = os.path.join(policy.project, _HOME.sub(lambda _: policy.home, word))
        try:
            requests = [path_request(action, path, by_shell=False) for action in (Action.READ, Action.WRITE)]
        except UnicodeError:
            return word
        if within(policy.home, requests[0].target) and requests[0].target != policy.project:
            return word
        if any(decide(policy, request).ground in _GUARDED for request in requests):
            return word
    return None


def _is_local(target: str) -> bool:
    """A socket's name does not tell what is behind it, so each is left to the user."""
    if is_socket_path(target):
        return True
    host = target.rpartition(":")[0].strip("[]").rstrip(".").lower()
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return not host or host == "localhost" or host.endswith(".localhost")
