"""Turning an instruction into a title that can be understood alone, and is the same however it was phrased."""

import re

from reflectd.daemon.text.patterns import PrefilteredPattern, pattern
from reflectd.daemon.text.vocabulary import TOOLS, VERBS, base_verb, first_word

_SPELLINGS = (
    (pattern(r"’"), "'"),
    (pattern(r"\b(?:do not|dont|do'nt)\b"), "don't"),
    (pattern(r"\b(?:al+wa?ys|alwasy|alway|alawys|aways)\b"), "always"),
    (pattern(r"\b(?:nevr|nver|neever|never,? ever|don't ever)\b"), "never"),
    (pattern(r"\b(?:insted|intead|instaed)\b"), "instead"),
    (pattern(r"\b(?:shouldn'?t|should not|mustn'?t|must not)\b"), "should never"),
    (pattern(r"(?<!\S)u(?= )"), "you"),
    (pattern(r"(?<!\S)w/(?= )"), "with"),
    (pattern(r"(?<!\S)w/o(?= )"), "without"),
    (pattern(r",? ?(?<![\w/.`-])(?:please|pls|plz|kindly)(?![\w/`-]|\.\w),?"), " "),
    (pattern(r"[\U0001f300-\U0001faff☀-➿️]|(?<= )[:;]-?[()DP](?!\S)"), ""),
)
_ANY_SPELLING = PrefilteredPattern(
    "|".join(spelling.pattern for spelling, _ in _SPELLINGS),
    needs="o not|dont|do'nt|lw|wys|aways|ever|nevr|nver|inst|intead|should|must|u |w/|please|pls|plz|kindly| :| ;",
)
_REASON = PrefilteredPattern(
    r""",? (?:because|since|cause|cuz|bc|as(?= (?:it|they|we) ))\b,? (?!of )
    |,? (?=because of |otherwise|or else|so that|so (?:I|we|it|they|the|don't|never|no)\b
    |or (?:it|they|the \w+|CI) \w+s\b)
    |, (?=(?:it|its|they|that's|this|that|there|we|I|you|our|my|the|those|these|which|or (?:it|the))\b)
    |, (?=\S+(?: \S+)? (?:is|are|was|has|will|can't|won't|doesn't|breaks|fails)\b)
    |, (?=(?!and |or |not |never )\S+ (?:\S+ )?\w+[^s\W]s (?:the|an?|up|us|me) )
    |(?: [—–]| --?|;) |—| \((?=[^()]{12,}\)$)"""
)
_NEXT_TASK = pattern(r",? and (?:then |now )?(?:do away|get rid|remove|delete|fix|redo|revert|undo|try|\w+ me)\b.*")
_TRAILER = pattern(
    r"""(?:,? (?:thanks|thank you|thx|ok|okay|again|anymore|any more|ever|at all|too|as well|though
    |always|btw|lol|at all times|no exceptions|period
    |last (?:week|month|year|sprint)|recently|a while (?:ago|back))|[\s.!?,:])+$"""
)
_CONTRAST = pattern(r",? (?:and |but )?(?:instead of(?: using)?|rather than|not|(?:never|don't) use|never) ")
_DANGLING = PrefilteredPattern(
    r"""^(?:never )?\S+ (?:\S+ )?(?:that|him|her|one|ones)\b(?![-.]\w)(?! (?:\w+s|are|were|have|you|we)\b)
    |^(?:never )?(?:(?!and |before |after |if |when |unless |until )[^\s,]+ )+(?:it|them)\b(?![-.]\w)
    |\b(?:this|these|those|above|below|the (?:same|other|former|latter|first one|second one))\b(?![.-]\w)
    |\b(?:like|do|to|of|for|with|in|on) that\b|(?<!is )\bthere$
    |\bthe (?:first|second|third|last|previous|earlier|old|new) (?:approach|version|option|way|idea|solution)\b
    |\boption \w\b|(?<!say )\bso$"""
)
_LITERAL = re.compile(r"`[^`]*`|\"[^\"]*\"")


def without_emphasis(text: str) -> str:
    if "**" not in text and not text.startswith("#"):
        return text
    return re.sub(r"(?<![\w/*])\*\*(?=[^\s/])|(?<=[^\s/])\*\*(?![\w/*])|^#+ ", "", text)


def tidied(text: str) -> str:
    """Normalise the spelling of the small words that the rules look for, and drop emphasis, emoji and "please"."""
    text = without_emphasis(text.lower() if text.isupper() else text)
    if _ANY_SPELLING.search(text):
        for spelling, standard in _SPELLINGS:
            text = spelling.sub(standard, text)
    return " ".join(text.split())


def masked(text: str) -> str:
    """`text` with code and quotations blanked at equal length, so that no rule reads inside them."""
    if "`" not in text and '"' not in text:
        return text
    return _LITERAL.sub(lambda literal: "X" * len(literal[0]), text)


def split_reason(text: str) -> tuple[str, str]:
    """Split "use X because Y" into the instruction and its reason."""
    hidden = masked(text)
    # The comma after a leading condition belongs to the instruction.
    start = hidden.find(",") + 1 if re.match(r"(?i)when|if |before|after|every|each|any ?time", text) else 0
    if match := _REASON.search(hidden, start):
        reason = text[match.end() :]
        return text[: match.start()], reason.rstrip(".)") if match[0] == " (" else reason
    return text, ""


def title_of(instruction: str) -> str:
    """The canonical form: no "always", "never" for every prohibition, "Use X, never Y" for a choice."""
    title = _TRAILER.sub("", instruction if _is_prohibition(instruction) else _NEXT_TASK.sub("", instruction))
    title = title if "," in title else title.removesuffix(" instead")
    title = re.sub(r"(?i)^always (?:and only )?|^only (?=use (?!.* (?:when|if|for|in) ))|(?<=, )always ", "", title)
    title = re.sub(r"(?i)\b(?:don't|never)\b", "never", title)
    title = re.sub(r"(?i) such(?! as\b)(?= )| everywhere(?=,| not )", "", title)
    title = re.sub(r"(?i)^(?:stick (?:to|with)|go with|use only) ", "use ", title)
    title = re.sub(r"`([\w-]+)`", lambda code: code[1] if code[1] in TOOLS else code[0], title)
    if first_word(title) == "use" and (contrast := _CONTRAST.search(masked(title))):
        refused = title[contrast.end() :]
        is_clause = first_word(refused) in VERBS or (
            first_word(refused).endswith("ing") and base_verb(first_word(refused))
        )
        if not is_clause or " " not in refused:
            title = f"{title[: contrast.start()]}, never {refused}"
    verb, _, rest = title.partition(" ")
    return capitalised(f"{verb.lower() if verb.lower() in VERBS else verb} {rest}".strip())


def _is_prohibition(instruction: str) -> bool:
    return first_word(instruction) in ("never", "don't")


def stands_alone(title: str) -> bool:
    """Whether a title makes sense without its conversation. "Never do that" does not."""
    has_object = len(title.removeprefix("Never ").split()) >= 2 or title.endswith("force-push")
    return has_object and not _DANGLING.search(masked(title))


def capitalised(text: str) -> str:
    """Upper-case the first letter, unless the first word is a name in code."""
    word = text.partition(" ")[0].rstrip(",")
    is_plain = word.replace("'", "").isalpha() and word.islower() and word not in TOOLS
    return text[0].upper() + text[1:] if is_plain or word in VERBS else text


def as_sentence(text: str) -> str:
    text = text.strip(" ,.!")
    return f"{capitalised(text)}." if text else ""
