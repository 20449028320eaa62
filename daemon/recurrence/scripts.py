"""Detecting prompts that a script sent, by their recurring nearly word for word. Nothing is learned from those.

That a host ran without a terminal proves nothing alone, since front ends that a person types into use that mode too. It
only lowers the number of copies needed.
"""

from collections.abc import Sequence

import msgspec

from reflectd.daemon.history import episode
from reflectd.daemon.history.conversation import Channel
from reflectd.daemon.history.episode import EpisodeEntry
from reflectd.daemon.lessons.candidates import CandidateService
from reflectd.daemon.recurrence.sightings import PromptSketch, entry_key, sketch_of
from reflectd.daemon.rules.instructions import Rule
from reflectd.store.local.sightings import Sighting
from reflectd.store.model.drafts import BY_RECURRENCE, BY_RULES
from reflectd.store.store import Store

SHARED_KEYS = 7
MAX_COPIES = 20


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
            relabelled = [
                EpisodeEntry.pasted(each.text) if entry_key(each) in sketch.entries else each for each in entries
            ]
            if relabelled != entries:
                self._store.episodes.rewrite(stored.id, episode.render(relabelled))


def _quotes(sighting: Sighting, quote: str) -> bool:
    return bool(quote) and msgspec.json.encode(quote.removesuffix("…")).decode()[1:-1] in sighting.detail
