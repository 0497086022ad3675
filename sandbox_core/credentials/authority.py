"""The session's certificate authorities: one for each host, constrained to that name.

A host may be added while a command runs, which one certificate's constraints could not follow. The
keys are made here and live in memory. Import this only when a credential needs it: `cryptography` is large.
"""

import hashlib
import secrets
import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ..policy.network_hosts import is_address

_LIFETIME = timedelta(days=365)
_CLOCK_SLACK = timedelta(days=1)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Root:
    pem: bytes
    # The name under which OpenSSL looks for it in a folder.
    file_name: str


class Authority:
    """For one host, or for the names under `*.host`."""

    def __init__(self, pattern: str) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        # In lower case, so that it is already in the form that OpenSSL hashes.
        self._name = _name(f"sandgate session {secrets.token_hex(8)}")
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        certificate = (
            self._draft(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(_constraints(pattern.removeprefix("*.")), critical=True)
            .sign(self._key, hashes.SHA256())
        )
        digest = hashlib.sha1(self._name.public_bytes()[2:], usedforsecurity=False).digest()
        self.root = Root(certificate.public_bytes(_PEM), f"{digest[3::-1].hex()}.0")

    def context_for(self, host: str) -> ssl.SSLContext:
        """A server's side of TLS, under that name."""
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.IPAddress(ip_address(host)) if is_address(host) else x509.DNSName(host)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = (
            self._draft(_name("sandgate proxy"), key)
            .add_extension(x509.SubjectAlternativeName([name]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        # `ssl` loads a key only from a file, so that file holds it under a password that is thrown away.
        password = secrets.token_hex(32).encode()
        locked = serialization.BestAvailableEncryption(password)
        with tempfile.NamedTemporaryFile(prefix="sandgate-") as file:
            file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, locked))
            file.write(certificate.public_bytes(_PEM))
            file.flush()
            context.load_cert_chain(file.name, password=password)
        return context

    def _draft(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        return x509.CertificateBuilder(
            self._name,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - _CLOCK_SLACK,
            now + _LIFETIME,
        ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _constraints(host: str) -> x509.NameConstraints:
    """A kind of name that no constraint mentions would be free."""
    if is_address(host):
        return x509.NameConstraints([x509.IPAddress(ip_network(host)), x509.DNSName("invalid")], None)
    everywhere = [x509.IPAddress(ip_network(network)) for network in ("0.0.0.0/0", "::/0")]
    return x509.NameConstraints([x509.DNSName(host)], everywhere)
