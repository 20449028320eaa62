"""What the backlog would cost, worked out without a model and without storing anything."""

import math
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from reflectd.config.settings import Settings
from reflectd.daemon.extraction import prompts
from reflectd.daemon.extraction.batch_call import MAX_CALL_BYTES, NEW_SHARE
from reflectd.daemon.extraction.batches import MAX_CONVERSATIONS, TAG_BYTES
from reflectd.daemon.extraction.chunking import at_depth
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.extraction.job import EXTRACTOR
from reflectd.daemon.extraction.schema import Candidates
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.history.episode import parse, render
from reflectd.daemon.history.exclusions import Exclusions
from reflectd.daemon.ingest.backlog import BacklogScanner
from reflectd.daemon.ingest.worker_client import SourceFailure, WorkerProcess
from reflectd.daemon.ingest.worker_protocol import Piece
from reflectd.daemon.llm.backend import BYTES_PER_TOKEN, byte_size, likely_tokens
from reflectd.daemon.llm.client import with_schema
from reflectd.daemon.runtime.pacing import Pace
from reflectd.store.local.extraction_queue import EpisodeQueue
from reflectd.store.store import Store

# An allowance for the lessons and the past that are shown beside the conversations, and for the answer.
FURTHER_TOKENS_PER_CALL = 700
FURTHER_SHARE = 0.5


class Estimate(Struct, frozen=True):
    episodes: int
    calls: int
    tokens: int


async def estimate(store: Store, settings: Settings, home: Path, places: list[SourcePath]) -> Estimate:
    queue = EpisodeQueue(store.database, store.clock, EXTRACTOR)
    sizes: defaultdict[str | None, list[int]] = defaultdict(list)  # of each project's episodes, as they would be sent
    pace = Pace()

    def add(project: str | None, text: str) -> None:
        sizes[project].append(byte_size(render(at_depth(parse(text), settings.model.depth))) + TAG_BYTES)

    eligibility = Eligibility(store, settings, home)
    for queued in await eligibility.allowed(queue.conversations()):
        for task in () if queued.is_set_aside else queue.tasks_in(queued):
            add(queued.project, task.episode.text)
        await pace.yield_to_requests()
    async for project, text in _unread(store, settings, eligibility.exclusions, places):
        add(project, text)
    room = MAX_CALL_BYTES * NEW_SHARE
    calls = sum(math.ceil(max(sum(each) / room, len(each) / MAX_CONVERSATIONS[0])) for each in sizes.values())
    per_call = likely_tokens(with_schema(prompts.LESSONS, Candidates)) + FURTHER_TOKENS_PER_CALL
    text_tokens = int(sum(map(sum, sizes.values())) * (1 + FURTHER_SHARE) / BYTES_PER_TOKEN)
    return Estimate(sum(map(len, sizes.values())), calls, calls * per_call + text_tokens)


async def _unread(
    store: Store, settings: Settings, exclusions: Exclusions, places: list[SourcePath]
) -> AsyncIterator[tuple[str, str]]:
    """The episodes that reading would make, each with its project."""
    counted: set[int] = set()  # turns, which a fork holds a second time

    def seen(keys: list[int]) -> set[int]:
        return store.reading.seen(keys) | counted.intersection(keys)

    async with WorkerProcess() as worker:
        for unread in (await BacklogScanner(store, settings, exclusions, worker).backlog(places)).unread:
            replies = worker.read(unread.request(settings.core.transcript_max_chars), seen)
            with suppress(SourceFailure):  # what cannot be read costs nothing
                async for reply in replies:
                    if isinstance(reply, Piece):
                        counted.update(reply.keys)
                        for digest in reply.digests:
                            yield unread.project.id, digest.text
