"""What is said of a server in the sandbox."""

from ..network.base import Server


def published(port: int) -> str:
    return f"Port {port} is published at http://localhost:{port}/ until the session ends."


def withdrawn(port: int) -> str:
    return f"Port {port} is no longer published."


def state(server: Server) -> str:
    if server.published:
        return "published"
    return "sandbox only, temporary" if server.ephemeral else "sandbox only"
