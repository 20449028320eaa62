"""What the backlog would cost, worked out without a model and without storing anything."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from reflectd.config.settings import Settings
from reflectd.daemon.extraction import prompts
from reflectd.daemon.extraction.eligibility import Selection
from reflectd.daemon.extraction.job import EXTRACTOR
from reflectd.daemon.extraction.schema import Candidates
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.ingest.backlog import BacklogScanner
from reflectd.daemon.ingest.worker_client import SourceFailure, WorkerProcess
from reflectd.daemon.ingest.worker_protocol import Piece
from reflectd.daemon.llm.backend import BYTES_PER_TOKEN, likely_tokens
from reflectd.daemon.llm.structured_output import strict_schema
from reflectd.store.local.extraction_queue import EpisodeQueue
from reflectd.store.store import Store

# An allowance for the lessons that are shown beside an episode, and for the answer.
FURTHER_TOKENS_PER_CALL = 700


class Estimate(Struct, frozen=True):
    episodes: int
    tokens: int


async def estimate(store: Store, settings: Settings, home: Path, places: list[SourcePath]) -> Estimate:
    queued = EpisodeQueue(store.database, store.clock, EXTRACTOR).conversations()
    stored = await Selection(store, settings, home).allowed([each for each in queued if not each.is_set_aside])
    unread = await _unread_sizes(store, settings, home, places)
    episodes = sum(each.episodes for each in stored) + len(unread)
    chars = sum(each.chars for each in stored) + sum(unread)
    schema = msgspec.json.encode(strict_schema(Candidates)).decode()
    per_call = likely_tokens(prompts.LESSONS, schema) + FURTHER_TOKENS_PER_CALL
    return Estimate(episodes, episodes * per_call + chars // BYTES_PER_TOKEN)


async def _unread_sizes(store: Store, settings: Settings, home: Path, places: list[SourcePath]) -> list[int]:
    """Of the episodes that reading would make."""
    sizes: list[int] = []
    counted: set[int] = set()  # turns, which a fork holds a second time

    def seen(keys: list[int]) -> set[int]:
        return store.reading.seen(keys) | counted.intersection(keys)

    async with WorkerProcess() as worker:
        for unread in (await BacklogScanner(store, settings, home, worker).backlog(places)).unread:
            replies = worker.read(unread.conversation, unread.bookmark, settings.core.transcript_max_chars, seen)
            with suppress(SourceFailure):  # what cannot be read costs nothing
                async for reply in replies:
                    if isinstance(reply, Piece):
                        counted.update(reply.keys)
                        sizes += [len(digest.text) for digest in reply.digests]
    return sizes
