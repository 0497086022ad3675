"""What a program and the agent are told when a connection does not happen."""

from http import HTTPStatus

from ..policy.patterns import escape_glob
from ..policy.quoting import allow_line
from ..policy.types import Action, Decision, Ground, Scope

_USE_THE_PROXY = (
    "The sandbox's only way out is the proxy named by HTTPS_PROXY; use the program's own proxy option."
)
IGNORED_PROXY = f"A program may have tried to reach the network directly. {_USE_THE_PROXY}"
STARTED_WHEN_OPEN = "The network was open when this command started, and is no longer. Run it again."


class ConnectionRefusal(Exception):
    """Ends one connection. Its client gets the status and the sentence, as far as its protocol allows."""

    def __init__(self, status: HTTPStatus, sentence: str) -> None:
        super().__init__(sentence)
        self.status = status
        self.sentence = sentence


class NothingListens(ConnectionRefusal):
    """Scripts wait for a local server by connecting until it works, so this must not look like a reply."""

    def __init__(self, target: str) -> None:
        super().__init__(HTTPStatus.BAD_GATEWAY, f"Nothing listens on {target}.")


def malformed(sentence: str) -> ConnectionRefusal:
    return ConnectionRefusal(HTTPStatus.BAD_REQUEST, sentence)


def unreachable(what: str, error: OSError) -> ConnectionRefusal:
    status = HTTPStatus.GATEWAY_TIMEOUT if isinstance(error, TimeoutError) else HTTPStatus.BAD_GATEWAY
    return ConnectionRefusal(status, f"Could not reach {what}: {error.strerror or error}.")


def refused(target: str, decision: Decision) -> ConnectionRefusal:
    # A network rule's reason names the host, but that of a locked policy knows of none.
    lead = f"{target} was refused. " if decision.ground is Ground.LOCKED else ""
    return ConnectionRefusal(HTTPStatus.FORBIDDEN, lead + decision.reason)


def went_direct(program: str | None, target: str) -> str:
    return f"{program or 'A program'} tried to reach {target} directly. {_advice(program)}"


def looked_up_directly(program: str | None) -> str:
    return f"{program or 'A program'} tried to look up a host's name by itself. {_advice(program)}"


def _advice(program: str | None) -> str:
    if program and program.rpartition("/")[2] in ("ssh", "scp", "sftp"):
        return 'To use the sandbox\'s proxy, add -o "ProxyCommand=$SANDGATE_SSH_PROXY".'
    return _USE_THE_PROXY


def desktop_refused(program: str | None, service: str, path: str) -> str:
    allow = allow_line(Action.CONNECT, escape_glob(path), Scope.SESSION)
    return (
        f"{program or 'A program'} tried to reach {service}, which is refused without a prompt. "
        f"If it needs that, the user can allow it with: {allow}"
    )


def port_is_taken(port: int, error: OSError) -> str:
    return f"The host cannot reach the server on port {port}: {error.strerror}. Try another port."


def cannot_publish(port: int, error: OSError) -> str:
    return f"The host cannot listen on port {port}: {error.strerror}. Start the server on another port."
