"""TLS 1.3 contexts in which the only authorities are the devices' own certificates."""

import logging
import ssl
from pathlib import Path

from reflectd.config.files import write_atomically
from reflectd.sync.membership.devices import Device
from reflectd.sync.protocol.group import Group

logger = logging.getLogger(__name__)


def _context(protocol: int) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.check_hostname = False
    return context


def unverified() -> ssl.SSLContext:
    """For a joiner, which checks the host's key against the code before it says anything."""
    context = _context(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_mode = ssl.CERT_NONE
    return context


class Contexts:
    def __init__(self, group: Group, key_path: Path) -> None:
        self._group = group
        self._key_path = key_path
        self._server: tuple[object, ssl.SSLContext] | None = None
        self._clients: dict[tuple[bytes, bytes, bool], ssl.SSLContext] = {}

    def server(self) -> ssl.SSLContext:
        """Knows revoked devices too, so that they can be told why. The session checks membership."""
        membership = self._group.membership
        if self._server is None or self._server[0] is not membership:
            context = _context(ssl.PROTOCOL_TLS_SERVER)
            context.verify_mode = ssl.CERT_OPTIONAL
            context.num_tickets = 0
            self._present_certificate(context)
            for device_id in membership.linked & membership.authors.keys():
                try:
                    context.load_verify_locations(cadata=membership.authors[device_id].certificate)
                except ssl.SSLError:
                    logger.warning("the certificate of %s cannot be used", device_id.hex())
            self._server = membership, context
        return self._server[1]

    def client(self, peer: Device, anonymous: bool = False) -> ssl.SSLContext:
        """Trusts that one device."""
        key = self._group.device.id, peer.certificate, anonymous
        if key not in self._clients:
            context = _context(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(cadata=peer.certificate)
            if not anonymous:
                self._present_certificate(context)
            self._clients[key] = context
        return self._clients[key]

    def _present_certificate(self, context: ssl.SSLContext) -> None:
        # The ssl module reads these from files only.
        path = self._key_path.with_suffix(".crt")
        pem = ssl.DER_cert_to_PEM_cert(self._group.device.certificate).encode()
        if not path.exists() or path.read_bytes() != pem:
            write_atomically(path, pem)
        if not self._key_path.exists():
            self._group.log.identity.save(self._key_path)
        context.load_cert_chain(path, self._key_path)
