import contextlib
import ssl
import subprocess
import sys

import pytest

from sandbox_core.credentials.authority import Authority
from sandbox_core.credentials.certificates import Certificates
from sandbox_core.credentials.client_hello import Opening, parse_opening
from sandbox_core.errors import SessionError


def shake_hands(authority, host):
    trusting = ssl.create_default_context(cadata=authority.root.pem.decode())
    trusting.verify_flags |= ssl.VERIFY_X509_STRICT
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(back, there, server_hostname=host)
    server = authority.context_for(host).wrap_bio(there, back, server_side=True)
    for side in (client, server):
        with contextlib.suppress(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()


@pytest.mark.parametrize(
    ("pattern", "own", "others"),
    [
        ("api.example.com", "api.example.com", ["example.com", "127.0.0.1", "::1"]),
        ("*.example.com", "a.b.example.com", ["example.org"]),
        ("127.0.0.1", "127.0.0.1", ["127.0.0.2", "::1", "example.com"]),
    ],
)
def test_an_authority_can_vouch_for_no_other_host(pattern, own, others):
    authority = Authority(pattern)
    shake_hands(authority, own)
    for host in others:
        with pytest.raises(ssl.SSLCertVerificationError, match="subtree"):
            shake_hands(authority, host)


def test_openssl_finds_an_authority_by_its_files_name():
    root = Authority("example.com").root
    hashed = subprocess.run(["openssl", "x509", "-noout", "-hash"], input=root.pem, capture_output=True)
    assert root.file_name == f"{hashed.stdout.decode().strip()}.0"


def test_a_bundle_takes_the_users_certificates_and_not_their_key(tmp_path):
    own = Authority("example.org").root.pem
    (tmp_path / "own").write_bytes(b"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n" + own)
    with open(Certificates(str(tmp_path)).bundle([str(tmp_path / "own")], ["example.com"]), "rb") as file:
        bundle = file.read()
    assert (bundle.startswith(own), bundle.count(b"BEGIN")) == (True, 2)


def test_nothing_is_written_through_a_symlink(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / ".sandgate-credentials").symlink_to("elsewhere")
    with pytest.raises(SessionError):
        Certificates(str(tmp_path)).save(b"x")
    assert not list((tmp_path / "elsewhere").iterdir())


def test_a_clients_hello_gives_its_host_and_protocols():
    context, sent = ssl.create_default_context(), ssl.MemoryBIO()
    context.set_alpn_protocols(["h2", "http/1.1"])
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="example.com").do_handshake()
    hello = sent.read()
    assert parse_opening(hello) == Opening("tls", "example.com", (b"h2", b"http/1.1"))
    assert all(parse_opening(hello[:end]) is None for end in range(len(hello)))
    assert parse_opening(b"SSH-2.0-OpenSSH\r\n") == Opening("other")


def test_a_session_starts_without_cryptography():
    program = "import sys, sandbox_core.daemon; sys.exit('cryptography' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
