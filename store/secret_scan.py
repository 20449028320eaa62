"""Finding stored text that today's redaction would change: an earlier release missed some secrets."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from reflectd.store.db.database import Database
from reflectd.store.log.records import Kind, Record
from reflectd.store.model import crdt
from reflectd.store.redaction import holds_secret, redact

_LOCAL_TEXTS = (("episodes", "text"), ("errors", "message"))


def lessons_with_secrets(database: Database) -> list[str]:
    """Also those that have one only in an earlier wording, since every wording is kept and synced."""
    found = []
    for lesson in database.column("SELECT id FROM lessons ORDER BY id"):
        rows = database.column("SELECT data FROM both_logs WHERE document = unhex(?) AND kind = ?", lesson, Kind.LESSON)
        document = crdt.read([record.change for record in map(Record.decode, rows) if record.is_understood])
        texts = {text for key, value in document.items() for text in (key.partition("/")[2], *_texts(_parsed(value)))}
        if any(map(holds_secret, texts)):
            found.append(lesson)
    return found


def _parsed(value: object) -> object:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(value) if isinstance(value, str) and value.startswith("{") else value
    return value


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def local_texts_with_secrets(database: Database) -> list[tuple[str, str, int]]:
    """The table, column and row of each episode or error that has one."""
    return [
        (table, column, row)
        for table, column in _LOCAL_TEXTS
        for row, text in database.connection.execute(f"SELECT rowid, {column} FROM {table}")
        if holds_secret(text)
    ]


def redact_again(database: Database, places: list[tuple[str, str, int]]) -> None:
    with database.transaction():
        for table, column, row in places:
            for text in database.column(f"SELECT {column} FROM {table} WHERE rowid = ?", row):
                database.run(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", redact(text), row)
    database.empty_log()
