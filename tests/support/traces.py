"""Looking for text and ids in everything that a machine keeps."""

from contextlib import closing

from reflectd.store.db.database import Database
from reflectd.store.log.records import Record
from reflectd.store.model import crdt


def traces(machine, *secrets):
    """Those of the secrets that are in any of its files, in any case, as text or as the bytes of a hex id."""
    held = [path.read_bytes() for path in machine.home.rglob("*") if path.is_file()]
    with closing(Database.open_reader(machine.data / "reflectd.db")) as database:
        for data in database.column("SELECT data FROM both_logs"):  # their changes may be compressed
            for item in crdt.read_standalone(Record.decode(data).change).items():
                held += (part if isinstance(part, bytes) else str(part).encode() for part in item)
    everything = b"".join(held)

    def is_there(secret):
        is_id = len(secret) in (16, 32) and not secret.strip("0123456789abcdef")
        return secret.lower().encode() in everything.lower() or (is_id and bytes.fromhex(secret[:28]) in everything)

    return [secret for secret in secrets if is_there(secret)]
