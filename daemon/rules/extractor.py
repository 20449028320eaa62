"""One pass of all rules over a conversation."""

from collections.abc import Iterable, Iterator

from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.rules.candidate import MAX_TITLE_CHARS, RuleCandidate
from reflectd.daemon.rules.command_fixes import FixFinder
from reflectd.daemon.rules.diagnoses import diagnoses
from reflectd.daemon.rules.instructions import instructions
from reflectd.daemon.rules.safety import weakens_a_check
from reflectd.daemon.text.contradiction import contradicts
from reflectd.store.redaction import REDACTED, redact

# A queue that nobody reads teaches nothing, so only a conversation's best proposals are kept.
MAX_PROPOSALS = 3
# A title is remembered for this many later ones, which bounds the work on an endless conversation.
MAX_REMEMBERED_TITLES = 200
# Two proposals that share this much of the shorter one's words say the same thing.
SAME_POINT = 0.6


def extract(turns: Iterable[Turn]) -> Iterator[RuleCandidate]:
    """Yield active lessons in the order they were learned, then the best few proposals."""
    active: list[str] = []
    proposals: list[RuleCandidate] = []
    for found in filter(_is_acceptable, _candidates(turns)):
        if found.state == "proposed":
            proposals = _best([*proposals, found])
        elif (title := found.title.casefold()) not in active:
            # A reversed title is forgotten, so that going back to it is reported again.
            active = [old for old in active[-MAX_REMEMBERED_TITLES:] if not contradicts(old, title)]
            active.append(title)
            yield found
    yield from (found for found in proposals if not any(_same_point(found.title, old) for old in active))


def _candidates(turns: Iterable[Turn]) -> Iterator[RuleCandidate]:
    fixes = FixFinder()
    for turn in turns:
        if turn.role is Role.COMMAND:
            yield from fixes.observe(turn)
        elif turn.role is Role.AGENT:
            yield from diagnoses(turn)
        else:
            yield from instructions(turn)


def _is_acceptable(found: RuleCandidate) -> bool:
    # Rewording can put a value next to a name such as "password" for the first time.
    is_clean = all(redact(text) == text for text in (found.title, found.body))
    is_whole = len(found.title) <= MAX_TITLE_CHARS and REDACTED not in found.title
    return is_clean and is_whole and not weakens_a_check(found.title)


def _best(proposals: list[RuleCandidate]) -> list[RuleCandidate]:
    kept: list[RuleCandidate] = []
    # Among equals the later one wins: a conversation gets nearer to the truth as it goes.
    for found in sorted(proposals, key=lambda found: (-found.confidence, -found.at)):
        if not any(_same_point(found.title, other.title) for other in kept):
            kept.append(found)
    return kept[:MAX_PROPOSALS]


def _same_point(title_a: str, title_b: str) -> bool:
    a, b = (set(title.casefold().replace(",", "").split()) for title in (title_a, title_b))
    return len(a & b) > SAME_POINT * max(min(len(a), len(b)), 3) and not contradicts(title_a, title_b)
