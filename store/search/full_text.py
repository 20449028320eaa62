"""Full-text search over lessons."""

from collections.abc import Collection
from typing import NamedTuple

from reflectd.config.errors import ReflectdError
from reflectd.store.db.database import Database, as_array
from reflectd.store.search import terms
from reflectd.store.usage.strength_cache import LIVE, Status

MAX_QUERY_CHARS = 100_000
# A lesson of the asking project goes first if it matches at least this well, relative to the best.
COMPARABLE = 0.4
NOT_LIVE_WEIGHT = 0.6
_CANDIDATES = 200

_WEIGHTS = "3.0, 1.0, 2.0"  # title, body, keywords


class Hit(NamedTuple):
    lesson: str
    project: str | None
    status: Status
    score: float  # BM25; higher is better


class TextSearch:
    def __init__(self, database: Database) -> None:
        self._db = database

    def search(
        self,
        text: str,
        statuses: Collection[Status],
        limit: int,
        own_project: str | None = None,
        hidden_projects: Collection[str] = (),
    ) -> list[Hit]:
        """Lessons of every project that share a word with the text, best first."""
        if len(text) > MAX_QUERY_CHARS:
            raise ReflectdError(f"The query has {len(text):,} characters and the limit is {MAX_QUERY_CHARS:,}.")
        wanted = terms.query_terms(text)
        scope = (as_array(statuses), as_array(hidden_projects), max(limit, _CANDIDATES))
        matching, ranked = "lesson_text MATCH ?4", f"-bm25(lesson_text, {_WEIGHTS})"
        hits: list[Hit] = []
        if wanted:
            hits = self._hits(matching, ranked, *scope, terms.any_of(wanted)) or self._hits(
                matching, ranked, *scope, terms.any_of(wanted, as_prefixes=True)
            )
        elif text.strip():
            # Only punctuation, such as `$?`, which the index does not hold.
            hits = self._hits("instr(title || ' ' || body, ?4)", "1.0", *scope, terms.indexed_text(text.strip()))
        return _own_first(hits, own_project)[:limit]

    def in_project(self, words: Collection[str], project: str | None, limit: int) -> list[str]:
        """The lessons of one project, and the global ones, whose titles have the most of these words."""
        return (
            self._db.column(
                """SELECT id FROM lesson_text CROSS JOIN lessons ON number = lesson_text.rowid
               LEFT JOIN aliases USING (project)
               WHERE lesson_text MATCH ? AND coalesce(canonical, project, ?2) IS ?2 ORDER BY rank, id LIMIT ?3""",
                *(f"title: ({terms.any_of(list(words))})", project, limit),
            )
            if words
            else []
        )

    def _hits(self, test: str, score: str, *parameters: object) -> list[Hit]:
        rows = self._db.rows(
            f"""SELECT id, coalesce(canonical, project) AS owner, status, {score} AS score
                FROM lesson_text CROSS JOIN lessons ON number = lesson_text.rowid LEFT JOIN aliases USING (project)
                WHERE {test} AND status IN (SELECT value FROM json_each(?1))
                AND coalesce(owner, '') NOT IN (SELECT value FROM json_each(?2))
                ORDER BY score DESC, strength DESC, id LIMIT ?3""",
            *parameters,
        )
        return [Hit(*row) for row in rows]


def _own_first(hits: list[Hit], project: str | None) -> list[Hit]:
    best = hits[0].score if hits else 0.0

    def rank(hit: Hit) -> tuple[bool, float]:
        score = hit.score * (1 if hit.status in LIVE else NOT_LIVE_WEIGHT)
        return not (project and hit.project == project and score >= best * COMPARABLE), -score

    return sorted(hits, key=rank)
