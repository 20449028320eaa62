"""A device's Ed25519 key, and signatures that cannot be reused for another purpose."""

import hashlib
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically

KEY_ID_BYTES = 16


def key_id(public_key: bytes) -> bytes:
    """A device's id. People and JSON see it in hex."""
    return hashlib.sha256(public_key).digest()[:KEY_ID_BYTES]


def _separated(domain: str, message: bytes) -> bytes:
    return b"reflectd/" + domain.encode() + b"\0" + message


def verify(public_key: bytes, domain: str, message: bytes, signature: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, _separated(domain, message))
    except (InvalidSignature, ValueError):
        return False
    return True


class Identity:
    def __init__(self, private_key: Ed25519PrivateKey | None = None) -> None:
        self.private_key = private_key or Ed25519PrivateKey.generate()
        self.public_key = self.private_key.public_key().public_bytes_raw()
        self.id = key_id(self.public_key)

    @classmethod
    def load_or_create(cls, path: Path) -> "Identity":
        if not path.exists():
            identity = cls()
            identity.save(path)
            return identity
        try:
            key = serialization.load_pem_private_key(path.read_bytes(), password=None)
            if not isinstance(key, Ed25519PrivateKey):
                raise ValueError("not an Ed25519 key")
        except (OSError, ValueError, TypeError, UnsupportedAlgorithm) as error:
            raise ReflectdError(
                f"The device key {path} cannot be read. Put back a copy, or move it away and pair again."
            ) from error
        return cls(key)

    def save(self, path: Path) -> None:
        pem = self.private_key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        write_atomically(path, pem, mode=0o600)

    def sign(self, domain: str, message: bytes) -> bytes:
        return self.private_key.sign(_separated(domain, message))
