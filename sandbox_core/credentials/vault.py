"""What a session's commands share of their credentials. It costs nothing until one is needed."""

from .certificates import Certificates
from .git_trust import GitTrust
from .placeholders import placeholder_like


class Vault:
    def __init__(self, private_temp: str) -> None:
        self.certificates = Certificates(private_temp)
        self.git_trust = GitTrust(self.certificates)
        # Each program and host for which an offered login must not get in the way again.
        self.distrusting: set[tuple[str | None, str]] = {("java", "*")}
        self.git_uses_loopback = False
        self._placeholders: dict[tuple[str, str], str] = {}

    def placeholder(self, name: str, value: str) -> str:
        """The same for the whole session, since a command may save it for the next."""
        return self._placeholders.setdefault((name, value), placeholder_like(value))
