"""What is said of a server in the sandbox."""

from ..network.base import Server


def offer(port: int) -> str:
    return (
        f"A server listens on port {port} in the sandbox, where your browser cannot reach it. "
        f"To publish it, run: sandgate publish {port}"
    )


def published(port: int) -> str:
    return f"Port {port} is published at http://localhost:{port}/ until the session ends."


def withdrawn(port: int) -> str:
    return f"Port {port} is no longer published."


def state(server: Server) -> str:
    if server.published:
        return "published"
    return "sandbox only; the kernel picked it" if server.ephemeral else "sandbox only"
