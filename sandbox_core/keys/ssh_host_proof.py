"""Checking that a server signed a session. This loads `cryptography`, so it is imported when needed."""

from base64 import b64encode

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from .ssh_messages import Reader, plain_key

_RSA_HASHES = {b"rsa-sha2-256": hashes.SHA256(), b"rsa-sha2-512": hashes.SHA512()}
_ECDSA_HASHES = {
    b"ecdsa-sha2-nistp256": hashes.SHA256(),
    b"ecdsa-sha2-nistp384": hashes.SHA384(),
    b"ecdsa-sha2-nistp521": hashes.SHA512(),
}


def is_signed_by(host_key: bytes, session: bytes, signature: bytes) -> bool:
    try:
        blob, reader = plain_key(host_key), Reader(signature)
        kind, algorithm, value = Reader(blob).string(), reader.string(), reader.string()
        key = load_ssh_public_key(kind + b" " + b64encode(blob))
        if isinstance(key, ed25519.Ed25519PublicKey) and algorithm == kind:
            key.verify(value, session)
        elif isinstance(key, rsa.RSAPublicKey):
            key.verify(value, session, padding.PKCS1v15(), _RSA_HASHES[algorithm])
        elif isinstance(key, ec.EllipticCurvePublicKey) and algorithm == kind:
            numbers = Reader(value)
            r, s = int.from_bytes(numbers.string()), int.from_bytes(numbers.string())
            key.verify(encode_dss_signature(r, s), session, ec.ECDSA(_ECDSA_HASHES[algorithm]))
        else:
            return False
    except (InvalidSignature, UnsupportedAlgorithm, KeyError, ValueError):
        return False
    return True
