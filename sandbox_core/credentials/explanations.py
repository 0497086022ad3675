"""What the agent is told when a credential could not be used. No sentence holds a secret."""

from collections.abc import Sequence

from ..policy.network_hosts import is_loopback
from .secret import Secret

PLAIN_HTTP = "Plain HTTP gets a credential only on loopback. Use https://."
SHARED_LOOPBACK = (
    "Under this backend a command could itself be listening on that port, so plain HTTP gets no "
    "credential. Use https://."
)
ONLY_FOR_GIT = "It goes only with git's own requests."
NO_VALUE = "It is empty, or names a variable that is denied or not set."


def against_plain_http(host: str, private: bool) -> str | None:
    """Why that host may get no secret without TLS. `private`: the command has a loopback of its own."""
    if not is_loopback(host):
        return PLAIN_HTTP
    return None if private else SHARED_LOOPBACK


def distrusted(program: str | None, place: str, secrets: Sequence[Secret]) -> str:
    names = dict.fromkeys(secret.name for secret in secrets)
    if any(secret.is_configured for secret in secrets):
        remedy = "Have it trust the file in $SSL_CERT_FILE, or the user can take the host out of injectHosts."
    elif all(secret.is_for_git for secret in secrets):
        remedy = "If it only read its list too early, as Git LFS may, it works when it is run again."
    else:
        remedy = "Run it again: it then reaches the host directly, with no credential."
    return (
        f"{program or 'A program'} may have rejected the certificate that Sandgate shows for {place} in "
        f"order to add {', '.join(names)}. A client that pins certificates, or has its own list of "
        f"authorities, cannot use a masked credential. {remedy}"
    )


def not_sent(secret: Secret, place: str, why: str) -> str:
    return f"{secret.name} was not sent to {place}. {why}"


def http2(place: str) -> str:
    return (
        f"A program needs HTTP/2 for {place}, but Sandgate adds credentials only to HTTP/1.1. "
        "Have it use HTTP/1.1, or the user can give it the real value with passEnv in place of the mask."
    )


def other_host(place: str) -> str:
    return f"A request on a connection to {place} must name that host, and no other."


def unverified(place: str, why: str) -> str:
    return (
        f"The certificate of {place} could not be verified ({why.rstrip('.')}), so nothing was sent. "
        "The user can name its authority in SSL_CERT_FILE, outside the sandbox."
    )


def behind_tls_proxy(place: str) -> str:
    return f"No credential was sent to {place}: Sandgate cannot add one behind an https:// proxy."


def unusable(name: str) -> str:
    return f"{name} was withheld and not masked: its value has a line break or another control character."


def passes_proxy_by(place: str) -> str:
    return f"git reached {place} without the proxy, which adds the login. Run it again, and it will use it."
