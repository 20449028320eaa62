"""The entity graph: which lessons name the same things, and what leads from a symptom to its fix."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from reflectd.store.db.database import Database, as_array
from reflectd.store.model.lesson_document import Content
from reflectd.store.search.terms import STOPWORDS, tokens
from reflectd.store.usage.strength_cache import LIVE, Status

# An entity that more lessons than this name, such as `git`, connects nothing.
MAX_HOLDERS = 25
MAX_NAME_WORDS = 12
MAX_QUERY_WORDS = 200
HOP_WEIGHT = 0.5


def _key(name: str) -> str:
    return " ".join(tokens(name)[:MAX_NAME_WORDS])


def _rows(lesson: str, content: Content) -> set[tuple[str, str, str]]:
    ends = [(_key(relation.source), _key(relation.target)) for relation in content.relations]
    names = {*(_key(entity.name) for entity in content.entities), *(end for pair in ends for end in pair)}
    edges = {*((name, "") for name in names), *ends, *((target, source) for source, target in ends)}
    return {(entity, neighbour, lesson) for entity, neighbour in edges if entity}


class Graph:
    def __init__(self, database: Database) -> None:
        self._db = database

    def project(self, lesson: str, before: Content | None, after: Content | None) -> None:
        old, new = (_rows(lesson, content) if content else set() for content in (before, after))
        self._db.run_many("DELETE FROM graph WHERE entity = ? AND neighbour = ? AND lesson = ?", old - new)
        self._db.run_many("INSERT OR IGNORE INTO graph VALUES (?, ?, ?)", new - old)

    def reach(self, text: str, statuses: Collection[Status]) -> list[str]:
        """Lessons that name an entity of the text, or one a single relation away. Best first."""
        words = tokens(text)[:MAX_QUERY_WORDS]
        phrases = {
            " ".join(words[start:end])
            for start in range(len(words))
            for end in range(start + 1, min(start + MAX_NAME_WORDS, len(words)) + 1)
        }
        sql = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM graph WHERE entity = value)"
        return list(self._around(self._db.column(sql, as_array(sorted(phrases - STOPWORDS))), statuses))

    def related(self, lesson: str, content: Content, limit: int) -> dict[str, list[str]]:
        """Other live lessons, nearest first, each with the entities that lead to it."""
        found = self._around(sorted({entity for entity, _, _ in _rows(lesson, content)}), LIVE)
        found.pop(lesson, None)
        return dict(list(found.items())[:limit])

    def _around(self, entities: Iterable[str], statuses: Collection[Status]) -> dict[str, list[str]]:
        holders = {entity: held for entity in entities if (held := self._holders(entity))}
        weights = dict.fromkeys(holders, 1.0)
        sql = (
            "SELECT DISTINCT neighbour FROM graph WHERE entity IN (SELECT value FROM json_each(?)) AND neighbour != ''"
        )
        for neighbour in self._db.column(sql, as_array(holders)):
            if neighbour not in holders:
                holders[neighbour], weights[neighbour] = self._holders(neighbour), HOP_WEIGHT
        scores: defaultdict[str, float] = defaultdict(float)
        through: defaultdict[str, list[str]] = defaultdict(list)
        for entity, held in holders.items():
            # A merged lesson's entities lead to its survivor.
            for survivor in {survivor for survivor, status in held if status in statuses}:
                scores[survivor] += weights[entity] / len(held)
                through[survivor].append(entity)
        return {lesson: through[lesson] for lesson in sorted(scores, key=lambda lesson: (-scores[lesson], lesson))}

    def _holders(self, entity: str) -> list[tuple[str, Status]]:
        held = self._db.rows(
            """SELECT living.id, living.status FROM graph JOIN lessons AS named ON named.id = lesson
               JOIN lessons AS living ON living.id = named.survivor WHERE entity = ? AND neighbour = '' LIMIT ?""",
            *(entity, MAX_HOLDERS + 1),
        )
        return held if len(held) <= MAX_HOLDERS else []
