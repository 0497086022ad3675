import h11
import pytest

from sandbox_core.credentials.git_requests import (
    PushReader,
    is_git_request,
    is_push,
    push_request,
    repository_of,
)
from sandbox_core.network.explanations import ConnectionRefusal

NONE, OLD, NEW = b"0" * 40, b"a" * 40, b"b" * 40


def packets(*lines):
    return b"".join(b"%04x%s" % (len(line) + 4, line) for line in lines) + b"0000PACK"


def request(target, method="POST", **headers):
    fields = {"Host": "example.com", **({"Content-Length": "9"} if method == "POST" else {}), **headers}
    return h11.Request(method=method, target=target, headers=list(fields.items()))


def test_the_commands_are_read_however_they_arrive():
    body = packets(
        b"shallow " + OLD,
        b"%s %s refs/heads/main\0 report-status" % (OLD, NEW),
        b"%s %s refs/tags/v1\n" % (b"0" * 64, b"c" * 64),
        b"%s %s refs/heads/old" % (OLD, NONE),
    )
    reader = PushReader()
    updates = next(filter(None, (reader.feed(bytes([byte])) for byte in body)))
    assert push_request("example.com/a", updates).target == (
        "example.com/a update:main create:refs/tags/v1 delete:old"
    )


def test_a_signed_push_shows_the_commands_in_its_certificate():
    command = b"%s %s refs/heads/main\n" % (OLD, NONE)
    lines = (b"push-cert\0 x", b"certificate version 0.1\n", b"\n", command[:50], command[50:])
    updates = PushReader().feed(packets(*lines, b"-----BEGIN PGP SIGNATURE-----\n", b"push-cert-end\n"))
    assert push_request("example.com/a", updates).target == "example.com/a delete:main"


@pytest.mark.parametrize(
    "body",
    [
        b"zzzz",
        b"0001",
        packets(b"nonsense"),
        packets(b"%s %s main" % (OLD, NEW)),
        packets(b"%s %s refs/heads/a b" % (OLD, NEW)),
        packets(b"%s %s refs/heads/*" % (OLD, NEW)),
        packets(b"%s %s refs/heads/topic/../main" % (OLD, NEW)),
    ],
)
def test_a_push_that_cannot_be_shown_is_refused(body):
    with pytest.raises(ConnectionRefusal):
        PushReader().feed(body)


@pytest.mark.parametrize(
    "odd",
    [
        request("/team/../other.git/git-receive-pack"),
        request("/team/%2e%2e/other.git/git-receive-pack"),
        request("/a.git/git-receive-pac%6b"),
        request("/a.git/git-receive-pack/"),
        request("/a.git/git-receive-pack;x"),
        request("/a.git/x", **{"Content-Type": "application/x-git-receive-pack-request"}),
        request("/a.git/git-receive-pack", **{"Content-Encoding": "gzip"}),
    ],
)
def test_another_spelling_of_a_push_is_refused(odd):
    assert is_push(odd)
    with pytest.raises(ConnectionRefusal):
        repository_of("example.com", odd)


@pytest.mark.parametrize(
    ("method", "target", "for_git"),
    [
        ("GET", "/a.git/info/refs?service=git-receive-pack", True),
        ("POST", "/My%20Team/a/git-upload-pack", True),
        ("POST", "/a.git/info/lfs/objects/batch", True),
        ("POST", "/api/v4/projects?x=/git-upload-pack", False),
        ("DELETE", "/api/v4/branches/info/refs", False),
        ("PUT", "/a.git/info/lfs/objects/../../../../api/x", False),
    ],
)
def test_gits_login_goes_only_with_gits_requests(method, target, for_git):
    assert is_git_request(request(target, method)) is for_git
    assert not is_push(request(target, method))
