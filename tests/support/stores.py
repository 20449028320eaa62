"""Real stores with a clock that the test moves."""

from reflectd.store.days import DAY
from reflectd.store.log.identity import Identity
from reflectd.store.model.drafts import Draft, Source
from reflectd.store.projection import TABLES
from reflectd.store.store import Store

START = 20_800 * DAY + 12 * 3600
WEBSHOP, LEDGER = "a" * 16, "b" * 16


class Clock:
    def __init__(self, now=START):
        self.now = now

    def __call__(self):
        # Never the same moment twice, as on a real machine.
        self.now += 0.001
        return self.now

    def advance(self, days=0, seconds=0):
        self.now += days * DAY + seconds


def new_store(clock=None, path=None, identity=None):
    return Store.open(path, identity or Identity(), clock or Clock())


def learned(title, body="", conversation="c1", at=0.0, quote=None, **fields):
    """A draft as an extractor would make it."""
    source = Source("conversation", conversation, f"they said: {title}" if quote is None else quote, at=at)
    return Draft(title, body, **{"method": "rules", "sources": (source,), **fields})


def deliver(source, target, *others, kinds=None):
    """Give `target` the records of `source`, trusting these two and the `others`."""
    keys = {store.log.identity.id: store.log.identity.public_key for store in (source, target, *others)}
    ids = [record for record in source.log.ids() if kinds is None or record[0] in kinds]
    return target.log.admit([source.log.encoded(record) for record in ids], keys.get)


def converge(*stores):
    while any([deliver(a, b, *stores).added for a in stores for b in stores if a is not b]):  # noqa: C419
        pass


def view(store):
    """Every lesson as a reader sees it today."""
    store.strengths.settle()
    return {lesson.id: lesson for lesson in store.lessons.many(store.lessons.ids())}


def projections(store):
    """Every projected row, without the row numbers that depend on the order of arrival."""
    store.strengths.settle()
    numbered = {
        "lessons": "SELECT * FROM lessons",
        "lesson_content": "SELECT 0, id, content FROM lesson_content LEFT JOIN lessons USING (number)",
        "lesson_text": "SELECT 0, id, lesson_text.* FROM lesson_text LEFT JOIN lessons ON number = lesson_text.rowid",
    }
    return {
        table: {row[1:] for row in store.database.rows(numbered.get(table, f"SELECT 0, * FROM {table}"))}
        for table in TABLES
    }
