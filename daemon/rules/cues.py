"""Signs that a prompt may hold something to remember. They are too weak to learn from, but enough to ask the agent."""

from reflectd.daemon.rules.sentences import sentences
from reflectd.daemon.text.patterns import pattern

MAX_PROMPT_CHARS = 1_500

# A rule, a preference or a correction.
_STRONG = pattern(
    r"""\b(?:always|never(?! ?mind)|prefer\w*|avoid|remember|in (?:the )?future|convention\w*|make sure|stop \w+ing
    |every time|each time|everywhere|told you|you forgot|(?:we|please|pls) (?:don'?t|do not)|no need|shouldn'?t
    |why (?:did|are|do) (?:you|we)|should not|instead of|rather than)\b
    |(?:^|[,.] )(?:don'?t|do not) (?!know|think|see|worry)|^(?:no|nope|wrong)[,.!]|^wait\b(?! for)
    |\b(?:immer|niemals|nie|nicht mehr|stattdessen|siempre|nunca|sempre|e[nm] vez de|toujours|jamais|plutôt|invece
    |всегда|никогда|вместо|не надо)\b|不要|不是|不用|记得|記得|应该|應該|也要|必须|必須|ないで|必ず|ではなく
    |하지 ?마|항상|대신"""
)
# A nudge, which is more often about the task alone.
_WEAK = pattern(
    r"\b(?:should|must|instead|again|wrong|don'?t|do not|also|first|already|why|hmm+|can'?t we|us(?:e|ing))\b"
)


def cue_strength(text: str) -> int:
    """2 for a strong sign, 1 for a weak one, and 0 for none."""
    own = [sentence.text.replace("’", "'") for sentence in sentences(text)]
    if sum(map(len, own)) > MAX_PROMPT_CHARS:
        return 0
    return 2 if any(map(_STRONG.search, own)) else int(any(map(_WEAK.search, own)))
