"""`doctor --rebuild` while the daemon runs."""

import asyncio
from contextlib import closing

from reflectd.store import secret_scan
from reflectd.store.db.database import Database
from reflectd.store.store import Store


async def rebuild(store: Store) -> int:
    """Recreate the projections from the record log, and redact local text again. Returns the number of lessons."""
    store.projection.rebuild()
    with closing(Database.open_reader(store.database.path)) as reader:
        places = await asyncio.to_thread(secret_scan.local_texts_with_secrets, reader)
    secret_scan.redact_again(store.database, places)
    return sum(store.lessons.counts().values())
