"""Servers on loopback for network tests. Each lasts as long as the `Servers` that started it."""

import contextlib
import functools
import http.server
import socket
import socketserver
import ssl
import subprocess
import threading

CHUNK = 64 * 1024


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(CHUNK), b""))


def read_until(connection, end):
    data = b""
    while not data.endswith(end) and (byte := connection.recv(1)):
        data += byte
    return data


def read_head(connection):
    return read_until(connection, b"\r\n\r\n")


def echo(connection):
    while data := connection.recv(CHUNK):
        connection.sendall(data)


def echoes(client):
    client.sendall(b"ping\n")
    return read_until(client, b"\n") == b"ping\n"


def answer_http(body):
    def answer(connection):
        read_head(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    return answer


def endless_download(connection):
    read_head(connection)
    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    while True:
        connection.sendall(bytes(CHUNK))


def make_certificate(folder, names):
    """A self-signed certificate for entries such as `DNS:example.com`, and a server context with it."""
    key, certificate = folder / "server-key", folder / "server.crt"
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
            *("-days", "2", "-subj", "/CN=test", "-addext", "subjectAltName=" + ",".join(names)),
            *("-addext", "basicConstraints=critical,CA:FALSE", "-keyout", key, "-out", certificate),
        ],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return certificate, context


class _QuietFiles(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024
    connections = 0

    def __init__(self, address, handle, tls):
        self.address_family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
        self._handle, self._tls = handle, tls
        super().__init__(address, None)

    @property
    def port(self):
        return self.server_address[1]

    def verify_request(self, *_):
        self.connections += 1
        return True

    def finish_request(self, request, _):
        with contextlib.suppress(OSError):
            if self._tls:
                with self._tls.wrap_socket(request, server_side=True) as secured:
                    self._handle(secured)
            else:
                self._handle(request)


class Servers:
    def __init__(self):
        self._started, self._held = [], []

    def closed_port(self, address=("127.0.0.1", 0)):
        """A port that refuses connections, and that no other program can take meanwhile."""
        self._held.append(socket.socket())
        self._held[-1].bind(address)
        return self._held[-1].getsockname()[1]

    def reserved_port(self):
        """A port that the kernel hands to nobody else. A server that sets SO_REUSEADDR can listen on it."""
        port = self.closed_port()
        self._held[-1].setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return port

    def start(self, handle, address=("127.0.0.1", 0), tls=None):
        """`handle(connection)` runs on a thread for each connection. A path makes a unix server."""
        server = _Server(address, handle, tls)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._started.append(server)
        return server

    def files(self, folder, address=("127.0.0.1", 0), tls=None):
        handler = functools.partial(_QuietFiles, client_address=("", 0), server=None, directory=str(folder))
        return self.start(handler, address, tls)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for holder in self._held:
            holder.close()
        for server in self._started:
            server.shutdown()
            server.server_close()
