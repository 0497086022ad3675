"""Errors that are shown to a person. Each message names the cause and the fix."""


class SandgateError(Exception):
    """The base of every error that Sandgate expects. `kind` names it in the protocol."""

    kind = "error"
    # Tells a subclass from its parent, whose `kind` it must keep for the clients that know only that.
    code: str | None = None
    title = "Sandgate could not do that"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class UsageError(SandgateError):
    """A flag, rule or request makes no sense."""

    kind = "usage"
    title = "That is not valid"


class PromptClosedError(UsageError):
    """The prompt was answered elsewhere, or has timed out."""

    code = "prompt_closed"


class ConfigError(SandgateError):
    """A config file cannot be used. The message starts with `file:line:column`."""

    kind = "config"
    title = "The config is broken"

    def __init__(
        self, problem: str, file: str | None = None, line: int | None = None, column: int | None = None
    ) -> None:
        place = ":".join(str(part) for part in (file, line, column) if part is not None)
        super().__init__(f"{place}: {problem}" if place else problem)
        self.problem = problem
        self.file = file
        self.line = line
        self.column = column


class SaveError(SandgateError):
    """A change could not be stored. The file is as it was."""

    kind = "save"
    title = "Nothing was saved"


class BackendError(SandgateError):
    """The sandbox cannot be built, so nothing runs."""

    kind = "backend"
    title = "The sandbox is not available"


class SessionError(SandgateError):
    """The session cannot be started or reached."""

    kind = "session"
    title = "The session is not available"


class SessionEndedError(SessionError):
    """The connection closed before the reply came."""

    def __init__(self) -> None:
        super().__init__("The session ended before it answered. Try again, and a new one starts.")


class RefusedError(SandgateError):
    """The policy or the user said no."""

    kind = "refused"
    title = "Refused"


class FileError(SandgateError):
    """A file tool met an ordinary failure, such as a missing file."""

    kind = "file"
    title = "The file could not be used"


def error_from(kind: str, code: str | None, message: str) -> SandgateError:
    """Rebuild an error that crossed the session's socket."""
    known: list[type[SandgateError]] = [PromptClosedError, *SandgateError.__subclasses__()]
    for error_type in known:
        if error_type.kind == kind and error_type.code in (code, None):
            return error_type(message)
    return SandgateError(message)
