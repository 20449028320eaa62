"""Detecting prompts that a script sent, by their recurring nearly word for word. Nothing is learned from those.

That a host ran without a terminal proves nothing alone, since front ends that a person types into use that mode too. It
only lowers the number of copies needed.
"""

import re
import zlib
from collections.abc import Sequence
from heapq import nsmallest

import msgspec
from msgspec import Struct

from reflectd.daemon.history import episode
from reflectd.daemon.history.conversation import Channel
from reflectd.daemon.history.episode import EpisodeEntry, Speaker
from reflectd.daemon.lessons.candidates import CandidateService
from reflectd.daemon.rules.instructions import EXPLICIT, Rule
from reflectd.daemon.rules.sentences import person_entries, sentences
from reflectd.store.local.sightings import Sighting, hashed
from reflectd.store.model.drafts import BY_RECURRENCE, BY_RULES
from reflectd.store.store import Store

# People paste a paragraph of their own into one conversation after another, but seldom a longer text.
LONG_CHARS = 600
# A person may send a long prompt again after a false start, so it takes three copies, or two of a very long one.
VERY_LONG_CHARS = 1_200
PHRASE_WORDS = 4
KEYS = 10
SHARED_KEYS = 7
MIN_SENTENCE_WORDS = 3
MAX_COPIES = 20

_NUMBER = re.compile(r"\S*\d\S*")


class PromptSketch(Struct, frozen=True):
    """Hashes of a prompt: enough to recognise it again, without keeping its words."""

    phrases: list[int]  # the smallest hashes of its phrases, of which similar texts share most
    sentences: list[int]  # only for the single prompt of a run without a terminal
    needed: int  # another such prompt that shares this many sentences proves a script
    copies: int  # so do its phrases, if they occur in this many conversations
    entries: list[int]  # the hashes of its entries in the episode
    is_scripted: bool = False


def sketch_of(text: str, rules: Sequence[Rule], channel: Channel) -> PromptSketch | None:
    """A prompt's sketch, or None if it counts as the person's however often it recurs.

    `channel` must be `INTERFACE` unless this is its conversation's only prompt.
    """
    is_one_shot = channel is not Channel.INTERFACE
    if len(text) < LONG_CHARS and not is_one_shot:
        return None
    own = [sentence.text for sentence in sentences(text)]
    # No script says "from now on", nor states rules without a task.
    sets_a_task = any(all(sentence not in rule.quote for rule in rules) for sentence in own)
    is_one_shot = is_one_shot and sets_a_task and all(rule.confidence < EXPLICIT for rule in rules)
    spoken = [_NUMBER.sub("0", sentence.casefold()).split() for sentence in own]
    said = [word for sentence in spoken for word in sentence] if sum(map(len, own)) >= LONG_CHARS else []
    phrases = {zlib.crc32(" ".join(said[at : at + PHRASE_WORDS]).encode()) for at in range(len(said))}
    whole = {hashed(*sentence) for sentence in spoken if is_one_shot and len(sentence) >= MIN_SENTENCE_WORDS}
    needed = 1 if channel is Channel.COMMAND_LINE else 2
    whole = whole if len(whole) >= needed else set()
    if not (phrases or whole):
        return None
    entries = [_key(entry) for entry in person_entries(text) if entry.speaker is Speaker.PERSON]
    return PromptSketch(
        nsmallest(KEYS, phrases), nsmallest(KEYS, whole), needed, 2 if len(text) >= VERY_LONG_CHARS else 3, entries
    )


def _key(entry: EpisodeEntry) -> int:
    return hashed(entry.render())


def _decoded(sighting: Sighting) -> PromptSketch:
    return msgspec.json.decode(sighting.detail, type=PromptSketch)


class ScriptDetector:
    """Compares prompts by their sketches, and undoes what was learned from those of a script."""

    def __init__(self, store: Store, candidates: CandidateService) -> None:
        self._store = store
        self._candidates = candidates

    def is_known(self, text: str, rules: Sequence[Rule]) -> bool:
        """Whether a prompt matches a known script. For hooks, which are not told how the prompt was sent."""
        sketch = sketch_of(text, rules, Channel.COMMAND_LINE)
        if sketch is None:
            return False
        # A person may well say one sentence of a script. It takes most of them.
        most = len(sketch.sentences) // 2 + 1
        copies = self._sharing(sketch.phrases, SHARED_KEYS) + self._sharing(sketch.sentences, most)
        return any(_decoded(copy).is_scripted for copy in copies)

    def judge(self, prompt: Sighting) -> None:
        """Compare a prompt's sighting with earlier ones, and mark them all if they turn out to be a script's."""
        sketch = _decoded(prompt)
        runs, long = (
            [each for each in copies if each.conversation != prompt.conversation]
            for copies in (self._sharing(sketch.sentences, sketch.needed), self._sharing(sketch.phrases, SHARED_KEYS))
        )
        self._store.sightings.settle(prompt.id, sketch.phrases + sketch.sentences)
        if runs or len({each.conversation for each in long}) + 1 >= sketch.copies:
            self._mark_scripted(
                [each for each in (prompt, *runs, *long) if not _decoded(each).is_scripted], runs + long
            )
        elif long:
            # The person sent the same prompt again, which is no new evidence.
            self._store.sightings.delete(each.id for each in self._taught_by(prompt))

    def _sharing(self, keys: list[int], at_least: int) -> list[Sighting]:
        needed = min(at_least, len(keys))
        return self._store.sightings.sharing(keys, needed, MAX_COPIES, MAX_COPIES)

    def _taught_by(self, prompt: Sighting) -> list[Sighting]:
        of_turn = self._store.sightings.at_moment(prompt.conversation, prompt.at)
        return [each for each in of_turn if each.kind in ("rule", "request")]

    def _mark_scripted(self, prompts: list[Sighting], earlier: list[Sighting]) -> None:
        """Mark these prompts as a script's, and withdraw the lessons that were learned from them alone."""
        store = self._store
        scripted = {each.conversation for each in (*prompts, *earlier)}
        for prompt in {each.id: each for each in prompts}.values():
            sketch, found = _decoded(prompt), self._taught_by(prompt)
            store.sightings.rewrite(
                prompt.id, msgspec.json.encode(msgspec.structs.replace(sketch, is_scripted=True)).decode()
            )
            store.sightings.delete(each.id for each in found)
            self._relabel(prompt.conversation, sketch)
            for lesson in store.lessons.taught_by([prompt.conversation]):
                sources = lesson.content.sources
                is_from_it = any(_quotes(each, source.quote) for each in found for source in sources)
                is_wording = lesson.content.method in (BY_RULES, BY_RECURRENCE)
                if is_from_it and is_wording and all(source.id in scripted for source in sources):
                    self._candidates.withdraw(lesson)

    def _relabel(self, conversation: str, sketch: PromptSketch) -> None:
        """Label the prompt as pasted text in its episodes, so that a model does not take it for the person's words."""
        for stored in self._store.episodes.of(conversation):
            entries = episode.parse(stored.text)
            relabelled = [EpisodeEntry.pasted(each.text) if _key(each) in sketch.entries else each for each in entries]
            if relabelled != entries:
                self._store.episodes.rewrite(stored.id, episode.render(relabelled))


def _quotes(sighting: Sighting, quote: str) -> bool:
    return bool(quote) and msgspec.json.encode(quote.removesuffix("…")).decode()[1:-1] in sighting.detail
