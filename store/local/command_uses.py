"""How commands have fared on this device. It holds hashes of their programs and options, and none of their text."""

import zlib
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from reflectd.store.days import DAY, Clock
from reflectd.store.db.database import Database, as_array

KEPT_DAYS = 180
MAX_READ = 24
LATEST_USES = 3  # of a command, which decide whether it still fails
# A transcript dated further ahead than this has a wrong clock behind it.
MAX_AHEAD_S = DAY


class NewUse(Struct, frozen=True, array_like=True):
    program: str
    features: str
    at: float
    failure: str = ""  # its signature; empty if it worked
    is_notable: bool = False


class CommandUse(NamedTuple):
    conversation: str
    at: float
    failure: str
    is_notable: bool
    is_live: bool  # seen by a hook, not in a transcript


def token(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


@lru_cache(maxsize=4096)
def tokens(features: frozenset[str]) -> str:
    return " ".join(sorted(map(token, features)))


class CommandUses:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._db = database
        self._clock = clock

    def add(self, project: str, conversation: str, uses: Iterable[NewUse], *, is_live: bool = False) -> None:
        latest = self._clock() + MAX_AHEAD_S
        self._db.run_many(
            "INSERT OR IGNORE INTO command_uses VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (project, use.program, use.at, use.features, conversation, use.failure, use.is_notable, is_live)
                for use in uses
                if use.at < latest
            ],
        )

    def latest(
        self, projects: Sequence[str], program: str, required: Collection[str], excluded: Collection[str]
    ) -> list[CommandUse]:
        """Newest first. What a hook saw of a conversation is left out of its transcript, so that each counts once."""
        tests = ["instr(features, ?)"] * len(required) + ["NOT instr(features, ?)"] * len(excluded)
        sql = f"""SELECT conversation, at, failure, is_notable, is_live FROM command_uses
                  WHERE project = ? AND program = ? AND {" AND ".join(tests)} ORDER BY at DESC LIMIT ?"""
        parameters = (token(program), *map(token, (*required, *excluded)), MAX_READ)
        uses = [CommandUse(*row) for project in projects for row in self._db.rows(sql, project, *parameters)]
        watched = {use.conversation for use in uses if use.is_live}
        return sorted((use for use in uses if use.is_live or use.conversation not in watched), key=lambda use: -use.at)

    def erase(self, projects: Sequence[str]) -> None:
        self._db.run("DELETE FROM command_uses WHERE project IN (SELECT value FROM json_each(?))", as_array(projects))

    def expire(self) -> None:
        """By each project's own latest use, since one that rests keeps its record."""
        for project, latest in self._db.rows("SELECT project, max(at) FROM command_uses GROUP BY 1"):
            self._db.run("DELETE FROM command_uses WHERE project = ? AND at < ?", project, latest - KEPT_DAYS * DAY)
