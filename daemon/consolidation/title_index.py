"""What the wording of two lessons says about them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from reflectd.daemon.rules import contradicts
from reflectd.daemon.text.vocabulary import RIVALS
from reflectd.store.lessons.queries import Lesson
from reflectd.store.search.terms import STOPWORDS, rough_stem, tokens

NEAR_DUPLICATE = 0.7  # the share of their words that two titles have in common
RELATED = 0.34
NEIGHBOURS = 8
# A word that is in more titles than this is not followed, which keeps the whole comparison linear.
MAX_HOLDERS = 200

_FILLERS = STOPWORDS | {"always", "never", "use", "using", "prefer", "only", "instead", "rather", "avoid", "must"}
_REFUSAL = re.compile(r"\b(?:never|not|no|don['’]?t|avoid|without|instead of|rather than)\b", re.IGNORECASE)
_EXACT = re.compile(r"(?<![\w-])--?[a-z][\w-]*|\w+=\S+|\d+(?:\.\d+)*", re.IGNORECASE)


def _stems(text: str) -> frozenset[str]:
    return frozenset(rough_stem(word) for word in tokens(text) if word not in _FILLERS)


def likeness(one: Lesson, other: Lesson) -> float:
    first, second = _stems(one.title), _stems(other.title)
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def may_correct(one: Lesson, other: Lesson) -> bool:
    """Whether one may be a correction of the other, so that no merge can be trusted to keep it."""
    if contradicts(one.title, other.title) or _refuses(one, other) or _refuses(other, one):
        return True
    values = [set(_EXACT.findall(lesson.title)) or set(_EXACT.findall(lesson.body)) for lesson in (one, other)]
    return bool(values[0] - values[1] and values[1] - values[0])


def _refuses(one: Lesson, other: Lesson) -> bool:
    """Whether one forbids something that only the other wants."""
    (wants, refuses), (other_wants, other_refuses) = _stance(one.title), _stance(other.title)
    return bool((refuses - wants) & (other_wants - other_refuses))


def _stance(title: str) -> tuple[frozenset[str], frozenset[str]]:
    wanted, *refused = _REFUSAL.split(title, maxsplit=1)
    # "Never npm; use pnpm" goes on to say what it wants.
    unwanted, _, instead = "".join(refused).replace(";", ",").partition(",")
    return _stems(f"{wanted} {instead}"), _stems(unwanted)


def _index_keys(title: str) -> set[str]:
    """Its words, and a key for each set of rival tools that it picks from: "tabs" must meet "spaces"."""
    said = set(tokens(title))
    return {*_stems(title), *(f"rivals/{number}" for number, rivals in enumerate(RIVALS) if said & rivals)}


class TitleIndex:
    """Finds the lessons whose titles share the most words with another's."""

    def __init__(self) -> None:
        self._holders: defaultdict[tuple[str | None, str], list[str]] = defaultdict(list)

    def add(self, lessons: Sequence[Lesson]) -> None:
        for lesson in lessons:
            for stem in _index_keys(lesson.title):
                self._holders[lesson.project, stem].append(lesson.id)

    def near(self, lesson: Lesson, projects: Sequence[str | None]) -> list[str]:
        shared: Counter[str] = Counter()
        for stem in _index_keys(lesson.title):
            for project in projects:
                if len(holders := self._holders.get((project, stem), ())) <= MAX_HOLDERS:
                    shared.update(holders)
        del shared[lesson.id]
        return sorted(shared, key=lambda other: (-shared[other], other))[:NEIGHBOURS]
