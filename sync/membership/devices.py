"""A device as others know it: a name, and one self-signed certificate that holds its key."""

import functools
from datetime import UTC, datetime
from typing import Annotated

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID
from msgspec import Meta, Struct

from reflectd.store.log.identity import KEY_ID_BYTES, Identity, key_id
from reflectd.store.plain_text import JOINERS

MAX_NAME_CHARS = 64
MAX_CERTIFICATE_BYTES = 1024
# Text from another device ends up on a terminal, so it may hold no control characters.
PRINTABLE = r"\A[^\x00-\x1f\x7f-\x9f]*\Z"

DeviceId = Annotated[bytes, Meta(min_length=KEY_ID_BYTES, max_length=KEY_ID_BYTES)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS, pattern=PRINTABLE)]


class Device(Struct, frozen=True, array_like=True):
    certificate: Annotated[bytes, Meta(max_length=MAX_CERTIFICATE_BYTES)]
    name: Name

    def __post_init__(self) -> None:
        public_key_of(self.certificate)

    @property
    def public_key(self) -> bytes:
        return public_key_of(self.certificate)

    @property
    def id(self) -> bytes:
        return key_id(self.public_key)


def printable(text: str, limit: int) -> str:
    return "".join(each if each.isprintable() or each in JOINERS else " " for each in text).strip()[:limit]


def make_certificate(identity: Identity) -> bytes:
    """Valid for all time, so that a wrong clock locks nobody out."""
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, identity.id.hex())])
    builder = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(identity.private_key.public_key())
        .serial_number(1)
        .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
    )
    return builder.sign(identity.private_key, None).public_bytes(Encoding.DER)


@functools.lru_cache(maxsize=1024)
def public_key_of(certificate: bytes) -> bytes:
    """Raises ValueError unless it is a DER certificate of an Ed25519 key."""
    try:
        key = x509.load_der_x509_certificate(certificate).public_key()
    except (x509.InvalidVersion, UnsupportedAlgorithm) as error:
        raise ValueError(str(error)) from error
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError("the certificate's key is not Ed25519")
    return key.public_bytes_raw()
