"""One score from a lesson's closeness in meaning and the words that it shares with the prompt."""

import math

from reflectd.daemon.matching.lexical import Overlap, QueryTerms

WORD_PULL = 0.065
CHANCE_PULL = 0.05
VAGUE_PULL = 0.2
MAX_PULL = 0.9


def score(closeness: float, overlap: Overlap, query: QueryTerms) -> float:
    """A cosine, moved by a share of its distance from 1: up for shared words, down for a crowd or a vague prompt."""
    pull = WORD_PULL * overlap.evidence / math.sqrt(query.worth)
    pull -= CHANCE_PULL * overlap.crowding
    pull -= VAGUE_PULL * query.is_vague
    return closeness + (1 - closeness) * min(pull, MAX_PULL)
