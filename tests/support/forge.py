"""A server that wants a login: an API, git with LFS and an npm registry. And a search for the secret."""

import base64
import contextlib
import gzip
import hashlib
import http.server
import io
import json
import os
import select
import socket
import subprocess
import tarfile
import threading
from functools import partial

from tests.support.servers import make_certificate, read_head

TOKEN = "ghp_DummyValue0123456789abcdefGHIJKLmnop"
USER = "someone"
BASIC = "Basic " + base64.b64encode(f"{USER}:{TOKEN}".encode()).decode()
NAMES = ["DNS:localhost", "IP:127.0.0.1", "DNS:example.com", "DNS:*.example.com"]

# Prints all that a command can reach, for the test to search: the secret must not be handed in.
DUMP = """
env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
cat ~/.npmrc ~/.netrc "$NETRC" ~/.gitconfig
find . "$TMPDIR" /tmp/ /var/tmp/ /dev/shm -maxdepth 4 -type f -newer ~/.started -size -2000k -exec cat {} +
"""


def allow_credentials(prompt):
    """The search asks for folders, which must stay closed."""
    return "session" if prompt["action"] in ("credential", "push") else "abort"


def about_credentials(prompts):
    return [
        (prompt["action"], prompt["target"]) for prompt in prompts if allow_credentials(prompt) != "abort"
    ]


def assert_absent(*texts):
    for text in texts:
        assert TOKEN[4:] not in str(text)
        assert BASIC[6:-4] not in str(text)


def _tarball():
    packed, manifest = io.BytesIO(), b'{"name": "private", "version": "1.0.0"}'
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(manifest)
        archive.addfile(entry, io.BytesIO(manifest))
    return packed.getvalue()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        forge, self.login = self.server, self.headers.get("Authorization", "")
        forge.seen.append((self.command, self.path, self.headers))
        path, _, self.query = self.path.partition("?")
        if route := getattr(self, f"_at_{path.split('/')[1]}", None):
            return route()
        body = self._body()
        if self.login not in (BASIC, f"Bearer {TOKEN}") and "public" not in path:
            return self._reply(401, b"{}", {"WWW-Authenticate": 'Basic realm="forge"'})
        if "/info/lfs/" in path:
            return self._large_files(path, body)
        return self._git(path, body) if ".git/" in path else self._npm(path)

    do_GET = do_POST = do_PUT = do_HEAD = serve

    def _body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def _reply(self, status, body, headers=None):
        self.send_response(status)
        length = {"Transfer-Encoding": "chunked"} if body is None else {"Content-Length": len(body)}
        for name, value in {**length, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body or b"")

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _at_echo(self):
        self.server.bodies.append(self._body())
        text = f"<{self.login}>".encode()
        if self.query == "bytewise":
            self._reply(200, None)
            for piece in (*(bytes([byte]) for byte in text), b""):
                self._chunk(piece)
        elif self.query:
            self._reply(200, gzip.compress(text), {"Content-Encoding": self.query})
        else:
            self._reply(200, text, {"X-Echo": self.login})

    def _at_redirect(self):
        self._reply(302, b"", {"Location": self.query})

    def _at_upload(self):
        self._reply(200, hashlib.sha256(self._body()).hexdigest().encode())

    def _at_full(self):
        self._reply(413, b"too large", {"Connection": "close"})

    def _at_cut(self):
        self._reply(200, None)
        self._chunk(b"half")
        self.close_connection = True

    def _at_stream(self):
        self._reply(200, None)
        self._chunk(b"data: first\n\n")
        self.server.go_on.wait(30)
        self._chunk(b"data: second\n\n")
        self._chunk(b"")

    def _at_socket(self):
        self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
        self.rfile.read(2)
        self.wfile.write(bytes([0x81, len(self.login)]) + self.login.encode())
        self.close_connection = True

    def _at_blob(self):
        if self.command == "PUT":
            self.server.blobs[self.path] = self._body()
        self._reply(200, self.server.blobs[self.path])

    def _large_files(self, path, body):
        if not path.endswith("/batch"):
            return self._reply(404, b"{}")
        batch = json.loads(body)
        for item in batch["objects"]:
            item["actions"] = {
                batch["operation"]: {"href": f"https://objects.example.com/blob/{item['oid']}"}
            }
        return self._reply(200, json.dumps(batch).encode(), {"Content-Type": "application/vnd.git-lfs+json"})

    def _git(self, path, body):
        env = {
            "PATH": os.defpath,
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": USER,
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": self.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        headers.pop("Content-Length", None)
        self._reply(int(headers.pop("Status", "200")[:3]), content, headers)
        self.close_connection = self.server.hangs_up

    def _npm(self, path):
        if path.endswith(".tgz"):
            return self._reply(200, _tarball())
        address = f"{self.server.scheme}://{self.headers['Host']}{path}/-/package-1.0.0.tgz"
        version = {"name": path[1:], "version": "1.0.0", "dist": {"tarball": address}}
        listing = {"name": path[1:], "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        return self._reply(200, gzip.compress(json.dumps(listing).encode()), headers)

    def log_message(self, *_):
        pass


class Forge:
    """`env` has the user trust it, and reach it under any name in example.com through their own proxy."""

    def __init__(self, world, servers, scheme="https"):
        self.scheme, self.root = scheme, world.outside / f"forge-{scheme}"
        self.root.mkdir()
        self.seen, self.bodies, self.go_on, self.hangs_up = [], [], threading.Event(), False
        self.blobs = {}
        self.certificate, tls = make_certificate(self.root, NAMES)
        handler = partial(_Handler, client_address=("", 0), server=self)
        self.port = servers.start(handler, tls=tls if scheme == "https" else None).port
        self.place = f"localhost:{self.port}"
        self.url = f"{scheme}://{self.place}"
        trust = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS")
        self.env = dict.fromkeys(trust, str(self.certificate))
        self.env["https_proxy"] = f"http://127.0.0.1:{servers.start(self._tunnel).port}"

    @property
    def logins(self):
        return [headers.get("Authorization") for _, _, headers in self.seen]

    def git(self, *arguments, repository="team/app.git"):
        command = ["git", "--git-dir", self.root / repository, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def create(self, repository="team/app.git"):
        (self.root / repository).mkdir(parents=True)
        self.git("init", "-q", "--bare", "-b", "main", repository=repository)

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)").split()

    def _tunnel(self, client):
        read_head(client)
        with socket.create_connection(("127.0.0.1", self.port)) as server, contextlib.suppress(OSError):
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(1 << 18)):
                        return
                    (server if source is client else client).sendall(data)
