"""The phrases around an instruction that say how long and where it applies, such as "from now on" or "in this repo"."""

import re
from functools import lru_cache
from operator import or_

from msgspec import Struct
from msgspec.structs import astuple

from reflectd.daemon.rules.titles import masked
from reflectd.daemon.text.patterns import PrefilteredPattern, pattern
from reflectd.daemon.text.scope_phrases import LEADING_SCOPE

_PLACE = r"(?:projects?|repos?|repositor(?:y|ies)|code ?bases?|monorepo|workspace)"
_EVERYWHERE = PrefilteredPattern(
    rf"""\b(?:(?:this (?:goes|applies|holds)|that goes|and that's) )?(?:in|for|across|on|to)
     (?:(?:all|every|any|each)(?: of)?(?: my| our| the)? {_PLACE}|(?:my )?(?:projects|repos))
    (?: (?:I|we|you) (?:work on|have|touch))?\b
    |\b(?:no matter|regardless of|whatever) (?:the |which |what )?{_PLACE}\b|^(?:globally|everywhere)\b
    |\bas a global (?:rule|preference)\b|^global (?:rule|preference)\b""",
    needs="project|repo|base|workspace|global|everywhere",
)
_EXPLICIT = PrefilteredPattern(
    r"""\b(?:from (?:now|here) on(?:wards?| out)?|henceforth)\b|^(?:remember(?: this| that|(?=:))
    |(?:new |general |house |team |ground |one |standing )?(?:rule|convention|policy)(?=:)|(?:a )?note for later)"""
)
# In "add a test so that it holds in the future", the future belongs to the reason.
_PURPOSE = pattern(r"\b(?:so|to avoid|to prevent|in case)\b.*\b(?:future|forwards?)\b")
_STANDING = PrefilteredPattern(
    r"""\b(?:(?:going|moving) forwards?|(?:in|for) (?:the )?future(?: sessions| conversations| reference)?
    (?! \w+s\b|.*\b(?:will|might|may|could)\b)
    |(?:for )?next time(?! (?:the|it|I|we)\b)|as a (?:general )?rule(?: of thumb)?)\b
    |^(?:in general|(?:our|the|my) (?:rule|convention|policy|standard)(?: here)? is(?: to| that)?
    |(?:I|I've|I have) (?:already |just )?(?:told|keep telling) you
    (?: (?:before|already|twice|\w+ times))?(?: that)?
    |(?:how many times do I have to (?:tell you|say (?:it|this)))|for the (?:last|\w+th|third) time)
    |[,;] (?:that's|that is|it's) (?:our|the|a) (?:team |house |hard )?(?:convention|rule|policy|standard)\W*$""",
    needs="forward|future|time|rule|general|convention|policy|standard| you",
)
_HERE = PrefilteredPattern(
    rf"""\b(?:in|for|on|throughout|across) (?:this|our) (?:{_PLACE}|package|crate|app|team|company|org)\b
    |\b(?:around )?here(?=$|[,.;!]| (?:not|never|instead|because|so|we|[—–-]))|^here(?=,? we )""",
    needs="this |our |here",
)
_CORRECTION = pattern(
    r"""^(?:(?:no+(?: no+)*|nope|nah|wrong|stop|wait|again|ugh|argh)(?:[,.!:]+| [—–-]|$)
    |(?:no|nope|nah)(?= (?:we|use|don't|never|always|you|I)\b)|actually\b|as I said\b|like I said\b
    |you (?:keep \w+ing|\w+ed|did)\b[^,.;]{0,60} again\b
    |(?:that's|that is|this is|thats) (?:wrong|incorrect|not (?:right|correct|how we \w+ \w+)))"""
)
_FILLER = pattern(
    r"""^(?:[\s,.:;!—–]|- |(?:ok|okay|oh|ah|hey|hi|hm+|yes|yeah|yep|also|and|but|so|well|just|btw|by the way
    |fyi|ps|thanks|thank you|great|good|nice|cool|perfect|looks good|lgtm|sorry|dude|seriously|look
    (?=,)|(?:one|another) (?:more |last )?thing(?: tho(?:ugh)?)?|for the record
    |heads up|note that|just so you know|ugh|oops
    |(?:quick |small |side )?(?:note|important|reminder|tip|nit|feedback)(?=:)|generally)\b(?![-/]))+"""
)
_FOR_NOW = PrefilteredPattern(
    r"""\b(?:yet|for now|right now|just now|at the moment|for the moment|today|tonight|tomorrow|temporar\w+
    |this (?:time|once|one|week|sprint|session|conversation|chat|task|PR|change|commit|branch|ticket|run|fix
    |refactor|feature|step|case|review)|for the time being|in the meantime|until (?:I|we|the)|never ?mind
    |for the rest of|yesterday|this morning|for (?:the|a) (?:demo|second|sec|minute|bit))\b
    |^now\b(?! on)|\bnow(?:,|\W*$)"""
)

_PLATFORM = object()


class Qualifiers(Struct, frozen=True):
    """The qualifiers that were found around an instruction."""

    standing: bool = False  # "as a rule"; also set whenever `explicit` is
    explicit: bool = False  # "from now on", "remember that"
    everywhere: bool = False  # "in all my projects"
    here: bool = False  # "in this repo"
    correction: bool = False  # "no, ..."
    platform: bool = False  # "on macOS", "on this machine"

    def __or__(self, other: "Qualifiers") -> "Qualifiers":
        return Qualifiers(*map(or_, astuple(self), astuple(other)))


@lru_cache(maxsize=8)  # called again for a sentence's first clause, and for a heading with each item
def strip_qualifiers(text: str) -> tuple[str, Qualifiers]:
    """Remove filler words and qualifiers from `text`. Returns the rest, and the qualifiers found."""
    seen: set[object] = set()
    before = None
    while text != before:
        before = text
        for marker in (_CORRECTION, _EVERYWHERE, _EXPLICIT, _STANDING, _HERE, LEADING_SCOPE, _FILLER):
            if (match := marker.search(masked(text))) and not (marker is _STANDING and _PURPOSE.search(text)):
                seen.add(_PLATFORM if marker is LEADING_SCOPE and not (match["path"] or match["package"]) else marker)
                text = _without(text, match)
    is_standing = _STANDING in seen or _EXPLICIT in seen
    is_here = not seen.isdisjoint((_HERE, LEADING_SCOPE, _PLATFORM))
    return text, Qualifiers(
        is_standing, _EXPLICIT in seen, _EVERYWHERE in seen, is_here, _CORRECTION in seen, _PLATFORM in seen
    )


def is_for_now(text: str) -> bool:
    """Whether the text limits itself to the moment, as with "for now" or "this time"."""
    return bool(_FOR_NOW.search(masked(text)))


def _without(text: str, match: re.Match[str]) -> str:
    head, tail = text[: match.start()].rstrip(" ,"), text[match.end() :].lstrip()
    return f"{head}{'' if tail[:1] in ',.;:!?' else ' '}{tail}".strip()
