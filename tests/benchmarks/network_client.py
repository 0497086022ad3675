"""Runs inside each sandbox: `network_client.py HOST PORT`. Prints MB/s, and ms for a new connection.

It tunnels through HTTPS_PROXY if that is set. The server sends as many bytes as it is asked for.
"""

import base64
import os
import socket
import statistics
import sys
import time
from urllib.parse import unquote, urlsplit

DOWNLOAD_BYTES = 500_000_000
CONNECTIONS = 200


def opener(host, port):
    if "HTTPS_PROXY" not in os.environ:
        return lambda: socket.create_connection((host, port))
    proxy = urlsplit(os.environ["HTTPS_PROXY"])
    head = f"CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n"
    if proxy.password:
        login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password}").encode()).decode()
        head += f"Proxy-Authorization: Basic {login}\r\n"
    address = (socket.gethostbyname(proxy.hostname), proxy.port)

    def tunnel():
        connection = socket.create_connection(address)
        connection.sendall(f"{head}\r\n".encode())
        reply = b""
        while not reply.endswith(b"\r\n\r\n") and (data := connection.recv(4096)):
            reply += data
        if reply[9:12] != b"200":
            sys.exit(f"the proxy said {reply!r}")
        return connection

    return tunnel


def seconds_to_fetch(connect, count, buffer):
    started = time.perf_counter()
    with connect() as connection:
        connection.sendall(b"%d\n" % count)
        while count:
            received = connection.recv_into(buffer)
            if not received:
                sys.exit(f"{count} bytes were lost")
            count -= received
        return time.perf_counter() - started


if __name__ == "__main__":
    connect, buffer = opener(sys.argv[1], int(sys.argv[2])), bytearray(1024 * 1024)
    connecting = statistics.median(seconds_to_fetch(connect, 1, buffer) for _ in range(CONNECTIONS))
    print(DOWNLOAD_BYTES / 1e6 / seconds_to_fetch(connect, DOWNLOAD_BYTES, buffer), connecting * 1000)
