"""How much a crowd of lessons counts against one match.

The nearest of many lessons is nearer by chance than the nearest of a few, and more so for some prompts than others.
"""

import math

from reflectd.daemon.text.patterns import words

# Prompts about anything use these, so a lesson that shares them proves little, however few lessons hold them.
JARGON = words("""
    agent branch build ci claude cli codebase codex commit config context debug diff doc documentation git github
    lint local log main md merge message pr prompt pull push readme rebase refactor release session skill state
    subagent test tool worktree
""")

NEUTRAL_RIVALS = 200
JARGON_DOUBT = 5.0
LENGTH_DOUBT = 0.5
TITLE_TRUST = 1.5
LEAST_DOUBT, MOST_DOUBT = 0.5, 3.0


def crowding(rivals: int, jargon: float, length: float, title_evidence: float) -> float:
    """The evidence that chance supplies beyond what it would among `NEUTRAL_RIVALS` lessons; negative among fewer.

    `jargon` is a share of the prompt's worth, and `length` is that worth over a typical prompt's.
    """
    crowd = math.log(rivals / NEUTRAL_RIVALS)
    if crowd <= 0:
        return crowd
    doubt = 1 + JARGON_DOUBT * jargon + LENGTH_DOUBT * math.log(max(length, 1)) - TITLE_TRUST * title_evidence
    return crowd * min(max(doubt, LEAST_DOUBT), MOST_DOUBT)
