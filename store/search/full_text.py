"""Full-text search over lessons."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from reflectd.config.errors import ReflectdError
from reflectd.config.files import without_surrogates
from reflectd.store.db.database import Database, as_array
from reflectd.store.search import terms
from reflectd.store.search.word_starts import Scores, WordStarts
from reflectd.store.usage.strength_cache import LIVE, Status

MAX_QUERY_CHARS = 100_000
# A lesson of the asking project goes first if it matches at least this well, relative to the best.
COMPARABLE = 0.4
NOT_LIVE_WEIGHT = 0.6
_CANDIDATES = 200
# A guess at how a word goes on counts for less than a whole word, and needs this many letters.
UNFINISHED_WEIGHT = 0.5
MIN_START_CHARS = 3
MIN_ID_CHARS = 4
# BM25 is too slow to be added to the scores of more lessons than this at every keystroke.
MAX_REFINED = 2000

_ID_SCORE = 1e6
# Beside words, these are quotation or the start of a flag or a path, and need not be in the lesson.
_AROUND_WORDS = "-\"'`()[].,/~"
_WEIGHTS = "3.0, 1.0, 2.0"  # title, body, keywords

_RANKED = f"SELECT rowid AS number, -bm25(lesson_text, {_WEIGHTS}) AS score FROM lesson_text WHERE lesson_text MATCH ?1"
# For punctuation, such as `$?`, which the index does not hold.
_HOLDING_LITERALLY = "SELECT rowid AS number, 1.0 AS score FROM lesson_text WHERE instr(title || ' ' || body, ?1)"
_SCORED = "SELECT CAST(key AS INTEGER) AS number, value AS score FROM json_each(?1)"


class Hit(NamedTuple):
    lesson: str
    project: str | None
    status: Status
    score: float  # on the scale of BM25; higher is better


class TextSearch:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._starts = WordStarts(database)

    def search(
        self,
        text: str,
        statuses: Collection[Status],
        limit: int,
        own_project: str | None = None,
        hidden_projects: Collection[str] = (),
    ) -> list[Hit]:
        """Lessons of every project that share a word, or the start of one, with the text. Best first."""
        _check_length(text)
        wanted = terms.query_terms(text)
        scope = (as_array(statuses), as_array(hidden_projects), max(limit, _CANDIDATES))
        if not wanted:
            literal = self._hits(_HOLDING_LITERALLY, _literal(text), *scope) if text.strip() else []
            return _own_first(literal, own_project)[:limit]
        hits = {hit.lesson: hit for hit in self._hits(_RANKED, terms.any_of(wanted), *scope)}
        for hit in self._hits(_SCORED, json.dumps(self._unfinished(wanted)), *scope):
            whole = hits[hit.lesson].score if hit.lesson in hits else 0.0
            hits[hit.lesson] = hit._replace(score=whole + hit.score)
        best = _own_first(sorted(hits.values(), key=lambda hit: -hit.score), own_project)
        if len(best) < limit:
            # The last word may be unfinished although it is a word too, as "config" is.
            further = self._hits(_SCORED, json.dumps(self._starting_with(wanted[-1])), *scope)
            best += _own_first([hit for hit in further if hit.lesson not in hits], own_project)
        return best[:limit]

    def _unfinished(self, words: Collection[str]) -> Scores:
        """Takes each word that no lesson holds for the start of a longer one."""
        scores: Scores = defaultdict(float)
        for word in words:
            if not self._db.value("SELECT 1 FROM lesson_text WHERE lesson_text MATCH ? LIMIT 1", terms.any_of([word])):
                for number, score in self._starting_with(word).items():
                    scores[number] += score * UNFINISHED_WEIGHT
        return scores

    def _starting_with(self, word: str) -> Scores:
        starts = self._starts.split(word)
        return self._starts.scores(starts[0]) if len(starts) == 1 and len(word) >= MIN_START_CHARS else {}

    def matching_all(self, text: str) -> dict[str, float]:
        """Each lesson that has every word of the text at the start of a word or of its id, with its score."""
        _check_length(text)
        found: Scores | None = None
        for scores in self._each_requirement(text):
            found = scores if found is None else {n: score + scores[n] for n, score in found.items() if n in scores}
            if not found:
                break
        if not found:
            return {}
        if len(found) <= MAX_REFINED and (words := terms.query_terms(text)):
            # BM25 knows how often a word occurs and how long the lesson is, which settles most ties.
            sql = f"{_RANKED} AND +rowid IN (SELECT value FROM json_each(?2))"
            for number, score in self._db.rows(sql, terms.any_of(words), as_array(found)):
                found[number] += score
        rows = self._db.rows(
            "SELECT lessons.id, number FROM json_each(?) CROSS JOIN lessons ON number = value", as_array(found)
        )
        return {lesson: found[number] for lesson, number in rows}

    def _each_requirement(self, text: str) -> Iterator[Scores]:
        starts = dict.fromkeys(self._starts.split(" ".join(terms.words(text))))
        # The longest first: they are the quickest to look up, and the likeliest to end the search.
        for start in sorted(starts, key=len, reverse=True)[: terms.MAX_TERMS]:
            sql = "SELECT number FROM lessons WHERE id >= ?1 AND id < ?1 || 'g' AND instr(id, ?1) = 1"
            by_id = self._db.column(sql, start) if len(start) >= MIN_ID_CHARS else []
            yield self._starts.scores(start) | dict.fromkeys(by_id, _ID_SCORE)
        signs = [part for part in dict.fromkeys(text.split()) if not self._starts.split(" ".join(terms.words(part)))]
        for part in signs[: terms.MAX_TERMS]:
            if not starts or part.strip(_AROUND_WORDS):
                yield dict(self._db.rows(_HOLDING_LITERALLY, _literal(part)))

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

    def _hits(self, scored: str, *parameters: object) -> list[Hit]:
        """`scored` selects a number and a score for each lesson, from the first parameter."""
        rows = self._db.rows(
            f"""SELECT id, coalesce(canonical, project) AS owner, status, score
                FROM ({scored}) CROSS JOIN lessons USING (number) LEFT JOIN aliases USING (project)
                WHERE status IN (SELECT value FROM json_each(?2))
                AND coalesce(owner, '') NOT IN (SELECT value FROM json_each(?3))
                ORDER BY score DESC, strength DESC, id LIMIT ?4""",
            *parameters,
        )
        return [Hit(*row) for row in rows]


def _check_length(text: str) -> None:
    if len(text) > MAX_QUERY_CHARS:
        raise ReflectdError(f"The query has {len(text):,} characters and the limit is {MAX_QUERY_CHARS:,}.")


def _literal(text: str) -> str:
    # JSON can carry half of a surrogate pair, which SQLite does not take.
    return terms.indexed_text(without_surrogates(text.strip()))


def _own_first(hits: list[Hit], project: str | None) -> list[Hit]:
    best = hits[0].score if hits else 0.0

    def rank(hit: Hit) -> tuple[bool, float]:
        score = hit.score * (1 if hit.status in LIVE else NOT_LIVE_WEIGHT)
        return not (project and hit.project == project and score >= best * COMPARABLE), -score

    return sorted(hits, key=rank)
