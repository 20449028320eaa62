"""Choosing what one call holds: the oldest conversations of a project that fit, and the past that resembles them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from reflectd.config.settings import Depth
from reflectd.daemon.extraction import chunking
from reflectd.daemon.extraction.chunking import at_depth
from reflectd.daemon.history import episode
from reflectd.daemon.history.episode import EpisodeEntry
from reflectd.daemon.lessons.evidence import ConversationRecord
from reflectd.daemon.llm.backend import byte_size
from reflectd.daemon.text.comparison import stems
from reflectd.store.local.episodes import Episode
from reflectd.store.local.extraction_queue import EpisodeQueue, Queued, Task

# By number of failures. After a failed call its conversations are tried in small groups and then alone, so that one bad
# conversation does not block the others.
MAX_CONVERSATIONS = (100, 8, 1)
TAG_BYTES = 60  # around each conversation
SHARED_WORDS = 0.5  # of the shorter of two entries
MIN_SHARED_WORDS = 3


@dataclass(frozen=True)
class Excerpt:
    """What a model is shown of an episode."""

    episode: Episode
    entries: Sequence[EpisodeEntry]
    end: int | None = None  # how far into the episode it reaches; None for one that was read in an earlier call
    is_reread: bool = False

    @cached_property
    def text(self) -> str:
        return episode.render(self.entries)

    @cached_property
    def record(self) -> ConversationRecord:
        """For checking quotes.

        It covers the whole episode, since the excerpt may omit where an instruction came from.
        """
        return ConversationRecord([*self.entries, *episode.parse(self.episode.text)])


def next_batch(queue: EpisodeQueue, waiting: Sequence[Queued], depth: Depth, room: int) -> list[Excerpt]:
    """The first waiting episodes that fit in `room` bytes. One that is too long for a call is read in parts."""
    batch: list[Excerpt] = []
    most = MAX_CONVERSATIONS[0]
    for number, queued in enumerate(waiting, 1):
        if number > (
            most := min(most, MAX_CONVERSATIONS[min(queued.failures + queued.turns_lost, len(MAX_CONVERSATIONS) - 1)])
        ):
            break
        for task in queue.tasks_in(queued):
            excerpt = _excerpt(task, len(task.episode.text), depth)
            if (needed := byte_size(excerpt.text) + TAG_BYTES) > room:
                chars = len(task.episode.text) * room // byte_size(task.episode.text)
                return batch or [_excerpt(task, max(chars, 1), depth)]
            batch.append(excerpt)
            room -= needed
    return batch


def _excerpt(task: Task, chars: int, depth: Depth) -> Excerpt:
    part = chunking.part(task.episode.text, task.read_chars, chars)
    return Excerpt(task.episode, at_depth(episode.parse(part.text), depth), part.end, task.is_reread)


def similar_past(batch: Sequence[Excerpt], past: Sequence[Episode], room: int) -> list[Excerpt]:
    """The entries of earlier episodes that most resemble a new one, without which a repeat looks like a one-off."""
    postings: dict[str, list[frozenset[str]]] = {}
    for said in {stems(entry.text) for excerpt in batch for entry in excerpt.entries}:
        for word in said:
            postings.setdefault(word, []).append(said)
    scored = sorted(_resembling(past, postings), key=lambda found: (-found[0], -found[1].ended_at))
    chosen: dict[Episode, list[EpisodeEntry]] = {}
    for _, earlier, entry in scored:
        if (needed := byte_size(entry.render()) + TAG_BYTES) <= room:
            chosen.setdefault(earlier, []).append(entry)
            room -= needed
    return [Excerpt(each, entries) for each, entries in sorted(chosen.items(), key=lambda item: item[0].started_at)]


def _resembling(
    past: Sequence[Episode], postings: dict[str, list[frozenset[str]]]
) -> Iterator[tuple[float, Episode, EpisodeEntry]]:
    for earlier in past:
        for entry in at_depth(episode.parse(earlier.text), "brief"):
            said = stems(entry.text)
            others = {other for word in said for other in postings.get(word, ())}
            shared = ((len(said & other), other) for other in others)
            scores = [
                count / len(said | other)
                for count, other in shared
                if count >= max(MIN_SHARED_WORDS, SHARED_WORDS * min(len(said), len(other)))
            ]
            if scores:
                yield max(scores), earlier, entry
