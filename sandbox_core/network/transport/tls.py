"""TLS, which few sessions need. Loading `ssl` would cost every one of them time and memory."""

import socket

from .dialing import CONNECT_SECONDS


def secured(connection: socket.socket, host: str) -> socket.socket:
    """Start TLS as a client, trusting what the host trusts."""
    import ssl

    connection.settimeout(CONNECT_SECONDS)
    return ssl.create_default_context().wrap_socket(connection, server_hostname=host)


def is_secured(connection: socket.socket) -> bool:
    return hasattr(connection, "cipher")


def would_block(error: OSError, *connections: socket.socket) -> bool:
    """Whether `error` says only that one of these is not ready."""
    if isinstance(error, BlockingIOError):
        return True
    if not any(map(is_secured, connections)):
        return False
    import ssl

    return isinstance(error, ssl.SSLWantReadError | ssl.SSLWantWriteError)
