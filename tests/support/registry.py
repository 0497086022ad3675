"""A loopback server that stands in for every package registry, and the settings that send tools to it.

Each kind has a host of its own, such as `npm.example.com`. Those names lead nowhere, so the server also
acts as the user's own proxy: with `registry.proxy_env`, Sandgate takes them for remote hosts.

    registry = Registry(servers)
    registry.write_settings(world.home, "npm")
    world.shell("npm install greeting", env=registry.proxy_env)
"""

import hashlib
import http.server
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tests.support import packages

# `files` has Python's wheels, which the best-known index also keeps on a second host.
HOSTS = {kind: f"{kind}.example.com" for kind in ("python", "files", "npm", "cargo", "go", "maven")}
# Maven can do nothing without its plugins.
DEBIAN_MAVEN_REPOSITORY = Path("/usr/share/maven-repo")

# For each tool, its settings file in the home folder. `{npm}` is that registry's address.
SETTINGS = {
    "pip": (".config/pip/pip.conf", "[global]\nindex-url = {python}/simple\n"),
    "uv": (".config/uv/uv.toml", '[[index]]\nurl = "{python}/simple"\ndefault = true\n'),
    "npm": (".npmrc", "registry={npm}/\n"),
    "pnpm": (".npmrc", "registry={npm}/\n"),
    "yarn": (".yarnrc.yml", 'npmRegistryServer: "{npm}"\nenableTelemetry: false\n'),
    "bun": (".bunfig.toml", '[install]\nregistry = "{npm}/"\n'),
    "cargo": (
        ".cargo/config.toml",
        '[source.crates-io]\nreplace-with = "mirror"\n\n[source.mirror]\nregistry = "sparse+{cargo}/"\n',
    ),
    "go": (".config/go/env", "GOPROXY={go}\nGOSUMDB=off\n"),
    "maven": (
        ".m2/settings.xml",
        "<settings><mirrors><mirror>\n"
        "<id>mirror</id><mirrorOf>*</mirrorOf><url>{maven}</url>\n"
        "</mirror></mirrors></settings>\n",
    ),
    "gradle": (".gradle/init.gradle", "allprojects {{ repositories {{ maven {{\nurl = '{maven}'\n}} }} }}\n"),
}
# The line after which a tool must be told that it may do without TLS, and the words for that.
_WITHOUT_TLS = {
    "pip": ("/simple\n", f"trusted-host = {HOSTS['python']} {HOSTS['files']}\n"),
    "yarn": ("false\n", f'unsafeHttpWhitelist: ["{HOSTS["npm"]}"]\n'),
    "gradle": ("'\n", "allowInsecureProtocol = true\n"),
}


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.close_connection = False

    def do_GET(self):
        body = self._head()
        self.wfile.write(body)

    def do_HEAD(self):
        self._head()

    def do_POST(self):
        """npm's audit, which finds nothing."""
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._begin(200, "application/json", b"{}")
        self.wfile.write(b"{}")

    def _head(self):
        host, path = self.headers["Host"].partition(":")[0], unquote(urlsplit(self.path).path)
        self.server.requests.append((host, path, self.headers.get("Authorization")))
        body = self.server.find(host, path.removeprefix("/"))
        kind = {b"<!": "text/html", b'{"': "application/json"}.get((body or b"")[:2])
        self._begin(404 if body is None else 200, kind or "application/octet-stream", body or b"")
        return body or b""

    def _begin(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()

    def log_message(self, *_):
        pass


class Registry:
    """`requests` has the host, path and Authorization header of each download.

    With `tls`, the addresses are `https://` ones, and the caller makes the names lead to `address`.
    """

    def __init__(self, servers, address=("127.0.0.1", 0), tls=None):
        self.requests = []
        self.urls = {kind: f"{'https' if tls else 'http'}://{host}" for kind, host in HOSTS.items()}
        self._secure, self._served = bool(tls), {}
        port = servers.start(lambda connection: _Handler(connection, ("", 0), self), address, tls).port
        self.proxy_env = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{port}")

    def settings(self, tool):
        """The name of the tool's settings file in a home folder, and its text."""
        name, text = SETTINGS[tool]
        text = text.format(**self.urls)
        if not self._secure and tool in _WITHOUT_TLS:
            line, words = _WITHOUT_TLS[tool]
            text = text.replace(line, line + words)
        return name, text

    def write_settings(self, home, *tools):
        """For those tools, or for all."""
        for name, text in map(self.settings, tools or SETTINGS):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)

    def find(self, host, path):
        kind = next((kind for kind, name in HOSTS.items() if name == host), None)
        if kind == "maven" and path.endswith(".sha1"):
            body = self.find(host, path.removesuffix(".sha1"))
            return body and hashlib.sha1(body).hexdigest().encode()
        if (
            kind == "maven"
            and ".." not in path
            and (file := DEBIAN_MAVEN_REPOSITORY / path.lstrip("/")).is_file()
        ):
            return file.read_bytes()
        return self._files("python" if kind == "files" else kind).get(path) if kind else None

    def _files(self, kind):
        make = {
            "python": lambda: packages.python(self.urls["files"]),
            "npm": lambda: packages.npm(self.urls["npm"]),
            "cargo": lambda: packages.cargo(self.urls["cargo"]),
            "go": packages.go,
            "maven": packages.maven,
        }
        # The first one stays: a package that two threads made would have two checksums.
        return self._served.get(kind) or self._served.setdefault(kind, make[kind]())
