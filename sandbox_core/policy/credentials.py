"""Whether a credential may be used on a command's behalf.

A target is `kind:name`, such as `git:example.com`. A rule is a target in which `*` is a wildcard.
"""

from fnmatch import fnmatchcase

from ..errors import UsageError
from .model import Policy
from .types import DEFAULT, Decision, Entry, Ground, Outcome, Proposal, Request

KINDS = ("git", "npm", "netrc", "env", "ssh", "gpg")


def credentials_folder(private_temp: str) -> str:
    """Where commands find the session's certificates and the files of placeholders."""
    return f"{private_temp}/.sandgate-credentials"


def matches(pattern: str, text: str) -> bool:
    """Only `*` is special: an IPv6 address has brackets."""
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


def normal_credential_rule(rule: str) -> str:
    kind, _, name = (part.strip() for part in rule.partition(":"))
    kind = kind.lower()
    if kind not in KINDS or not name:
        kinds = ", ".join(KINDS)
        raise UsageError(f"Write a kind ({kinds}), a colon and a name, as in git:example.com.")
    # These are named after their host.
    return f"{kind}:{name.lower() if kind in ('git', 'npm', 'netrc') else name}"


def rules_allowing(policy: Policy, target: str) -> list[Entry]:
    return [entry for entry in policy.credentials.allowed if credential_covers(entry.text, target)]


def decide_credential(policy: Policy, request: Request) -> Decision:
    credential = request.credential
    for entry in rules_allowing(policy, request.target):
        reason = f'allowedCredentials has "{entry.text}".'
        return Decision(Outcome.ALLOW, entry.text, entry.source, reason, Ground.ALLOWED)
    if credential and (entry_of_own := credential.allowed_by):
        reason = f"{entry_of_own.text} allows it."
        return Decision(Outcome.ALLOW, entry_of_own.text, entry_of_own.source, reason, Ground.ALLOWED)
    reason = credential.reason if credential else "No rule lets commands use this credential."
    return Decision(Outcome.ASK, None, DEFAULT, reason, Ground.SECRET)


def propose_credential(request: Request) -> Proposal:
    wider = request.credential.wider_rules if request.credential else ()
    return Proposal(request.target, (request.target, *wider))


def credential_covers(rule: str, target: str) -> bool:
    return matches(normal_credential_rule(rule), target)


def credential_warning(rule: str) -> str | None:
    return "This covers more than one credential or place." if "*" in rule else None
