"""Git's HTTP protocol, as far as it takes to tell a fetch from a push and to read a push. No I/O."""

import hashlib
import re
from dataclasses import dataclass
from urllib.parse import quote, unquote_to_bytes

import h11

from ..network.explanations import ConnectionRefusal, malformed
from ..policy.pushes import CREATE, DELETE, UPDATE, RefChange, push_target, repository_name
from ..policy.types import Action, Change, Request

MAX_COMMAND_BYTES = 8 * 1024 * 1024

_RECEIVE = b"/git-receive-pack"
_READS = re.compile(rb"/(info/refs|HEAD|objects/[\w./-]{1,200})$")
_COMMAND = re.compile(rb"([0-9a-fA-F]{64}|[0-9a-fA-F]{40}) ([0-9a-fA-F]{64}|[0-9a-fA-F]{40}) (.*)", re.DOTALL)
_REF = re.compile(rb"refs/[^\x00- \x7f:*?\[\\^~]+")
_SHORT_ID = 10


def _is_plain(path: bytes) -> bool:
    """Whether every server takes the path for the same place."""
    decoded = unquote_to_bytes(path)
    odd = re.search(rb"[\\;?#%\0]|//", decoded) or decoded.count(b"/") != path.count(b"/")
    return not odd and {b".", b".."}.isdisjoint(decoded.split(b"/"))


def is_git_request(request: h11.Request) -> bool:
    """A forge's API is often on the same host, and could change branches with no push."""
    path = request.target.partition(b"?")[0]
    if request.method in (b"GET", b"HEAD") and _READS.search(path):
        return _is_plain(path)
    posts = request.method == b"POST" and path.endswith((b"/git-upload-pack", _RECEIVE))
    large_files = re.search(rb"/(info/lfs/(objects|locks)|gitlab-lfs/objects)(/|$)", path)
    return bool(posts or (large_files and not path.startswith(b"/api/"))) and _is_plain(path)


def is_push(request: h11.Request) -> bool:
    """It errs towards yes: what then turns out to be no valid push is refused."""
    has_body = any(name in (b"content-length", b"transfer-encoding") for name, _ in request.headers)
    kinds = b" ".join(value for name, value in request.headers if name == b"content-type")
    path = unquote_to_bytes(unquote_to_bytes(request.target.partition(b"?")[0]))
    last = b"/" + path.rstrip(b"/").rpartition(b"/")[2]
    named = _RECEIVE in (last if _is_plain(path) else path).lower()
    return has_body and (named or b"git-receive-pack" in kinds.lower())


def repository_of(place: str, request: h11.Request) -> str:
    path = request.target.partition(b"?")[0]
    if not path.endswith(_RECEIVE) or not _is_plain(path):
        raise _unreadable("its address is not a plain one")
    if any(name == b"content-encoding" for name, _ in request.headers):
        raise _unreadable("it is compressed")
    return repository_name(place + quote(unquote_to_bytes(path.removesuffix(_RECEIVE)), "/~@+"))


@dataclass(frozen=True)
class Update:
    old: str
    new: str
    ref: str

    @property
    def change(self) -> RefChange:
        verb = DELETE if not self.new.strip("0") else UPDATE if self.old.strip("0") else CREATE
        return RefChange(verb, self.ref)

    def __str__(self) -> str:
        old, new, change = self.old[:_SHORT_ID], self.new[:_SHORT_ID], self.change
        ids = {CREATE: f"at {new}", UPDATE: f"{old} → {new}", DELETE: f"was {old}"}[change.verb]
        return f"{change.verb} {change.name}  {ids}"


def push_request(repository: str, updates: list[Update]) -> Request:
    digest = hashlib.sha256(ascii(updates).encode()).hexdigest()
    target = push_target(repository, (update.change for update in updates))
    return Request(Action.PUSH, target, change=Change("\n".join(map(str, updates)), digest))


class PushReader:
    """Reads the commands that come before the pack."""

    def __init__(self) -> None:
        self.body = bytearray()
        self._at = 0
        self._lines: list[bytes] = []

    def feed(self, data: bytes) -> list[Update] | None:
        """None until they have all come. git opens a large push with a request that has none."""
        self.body += data
        while len(size := bytes(self.body[self._at : self._at + 4])) == 4:
            if size == b"0000":
                return _updates(self._lines)
            if not re.fullmatch(rb"[0-9a-f]{4}", size) or int(size, 16) <= 4:
                raise _unreadable("it is not in git's format")
            if (end := self._at + int(size, 16)) > MAX_COMMAND_BYTES:
                raise _unreadable(f"its list of refs is longer than {MAX_COMMAND_BYTES >> 20} MiB")
            if end > len(self.body):
                break
            self._lines.append(bytes(self.body[self._at + 4 : end]))
            self._at = end
        return None

    def rejection(self, updates: list[Update]) -> bytes | None:
        """A report that git shows ref by ref, if it asked for one. After a 403 it says "up-to-date"."""
        wanted = b" ".join(line.partition(b"\0")[2] for line in self._lines).split()
        if not any(name.startswith(b"report-status") for name in wanted):
            return None
        lines = [b"unpack ok\n", *(b"ng %s refused in Sandgate\n" % it.ref.encode() for it in updates)]
        packets = [*map(_packet, lines), b"0000"]
        if b"side-band-64k" in wanted:
            packets = [*(_packet(b"\1" + packet) for packet in packets), b"0000"]
        return b"".join(packets)


def _packet(data: bytes) -> bytes:
    return b"%04x%s" % (len(data) + 4, data)


def _updates(packets: list[bytes]) -> list[Update]:
    commands: list[bytes] = []
    rest = iter(packets)
    for packet in rest:
        line = packet.removesuffix(b"\n").partition(b"\0")[0]
        if line == b"push-cert":
            certificate = b"".join(iter(lambda: next(rest, b"push-cert-end\n"), b"push-cert-end\n"))
            if b"\0" in certificate:
                raise _unreadable("its certificate is not text")
            commands += filter(_COMMAND.fullmatch, certificate.split(b"\n"))
        elif not line.startswith(b"shallow "):
            commands.append(line)
    return list(map(_update, commands))


def _update(line: bytes) -> Update:
    command = _COMMAND.fullmatch(line)
    if not command or not _REF.fullmatch(command[3]) or b".." in command[3]:
        raise _unreadable("it has a command that is not in git's format")
    return Update(command[1].decode(), command[2].decode(), command[3].decode(errors="backslashreplace"))


def _unreadable(why: str) -> ConnectionRefusal:
    return malformed(f"The push cannot be shown to the user, since {why}.")
