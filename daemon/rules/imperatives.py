"""The ways in which English gives an order, each rewritten as an imperative."""

import re
from dataclasses import dataclass
from enum import IntEnum

from reflectd.daemon.rules.titles import masked
from reflectd.daemon.text.vocabulary import (
    TOOLS,
    VERBS,
    base_verb,
    category_of,
    first_word,
    is_about_practice,
    pattern,
    tools_in,
)


class Durability(IntEnum):
    """How lasting an order sounds by its grammar alone."""

    STATEMENT = 0  # "staging is on port 6432": a lesson only after "remember"
    TASK = 1  # "add a test": a lesson only after "from now on"
    OBJECTION = 2  # "don't touch the lock file": worth proposing as a correction
    HINT = 3  # "use X for empty states": worth proposing
    CUSTOM = 4  # "we use pnpm": active with "here", or as a correction
    RULE = 5  # "never push to main"


@dataclass(frozen=True, slots=True)
class Instruction:
    text: str
    force: Durability


_TOOL = rf"`?(?:{'|'.join(sorted(TOOLS))})\b"
# Openings that add nothing to the order, and what takes their place.
_OPENINGS = (
    (pattern(r"^(?:can|could|would|will) you (?:not|stop to) "), "don't "),
    (pattern(r"^(?:can|could|would|will) you "), ""),
    (pattern(r"^I(?:'d| would)? (?:always )(?:want|need|like|expect) you to "), "always "),
    (pattern(r"^I(?:'d| would)? (?:want|need|like|expect) you to "), ""),
    (pattern(r"^I don't want you to ever "), "never "),
    (pattern(r"^I (don't|never) want you to (?:ever )?"), r"\1 "),
    (pattern(r"^I never want (?:to see )?"), "never use "),
    (pattern(r"^I always want (?!to )"), "always use "),
    (
        pattern(r"^(?:you're|you are) not (?:allowed|supposed) to |^under no circumstances? (?:\w+ you )?"),
        "never ",
    ),
    (pattern(r"^(?:you|we) (always |never )?(?:should|must|need to|have to|gotta|are to) "), r"\1"),
    (pattern(r"^(?:never|don't) forget to (?=always )|^let's (?=always |never |not )"), ""),
    (pattern(r"^(?:never forget|make it a (?:habit|rule)|get in(?:to)? the habit) to "), "always "),
    (pattern(rf"^(always|never|don't) (?=`|{_TOOL} \S)"), r"\1 run "),
    (pattern(r"^(always )?(?:(?:make|be) sure (?:to|you|that you)|remember to|don't forget to) "), r"\1"),
    (pattern(r"^you (?:keep forgetting|always forget) to "), "always "),
    (pattern(r"^(?:not to|not(?= use )) "), "don't "),
    (pattern(r"^to (?=always |never |use )"), ""),
)
_HABITS = r"""(?:use|commit|push|force[- ]push|merge|squash|rebase|deploy|release|write|edit|pin|prefix|name
    |keep|put|store|mock|vendor|gitignore|check in|tag|sign|indent|follow|prefer|run|hard-?code|allow|branch)"""
_THE_PROJECT = r"(?:this|our|the) (?:project|repo|repository|code ?base|monorepo|team)"
# "We push events to a queue and then they get lost" describes a fault, not a custom.
_OF_A_STORY = r"(?:wrong|too|twice|still|currently|but|and (?:then|it|they|now|I)|some(?:where|how|times))"
_TEAM_HABIT = pattern(r"^(?:our|the|my) team (?P<often>always |never )?(?P<verb>\w+s) ")
_DECLARATIONS = (
    (pattern(rf"^(?:we|I) (always|never) (?={_HABITS}\b)"), r"\1 ", Durability.RULE),
    (pattern(r"^we only (?=use )"), "", Durability.RULE),
    (pattern(r"^we (?:don't|never) do (?!anything|much|enough|any\b)"), "never use ", Durability.CUSTOM),
    (
        pattern(rf"^(?:this is|it's|it is|we're) an? ({_TOOL}`?) (?:project|repo|monorepo|workspace|shop)\b"),
        r"use \1",
        Durability.CUSTOM,
    ),
    (
        pattern(rf"^we don't (?={_HABITS}\b)|^{_THE_PROJECT} (?:doesn'?t|does not) (?=use )"),
        "never ",
        Durability.CUSTOM,
    ),
    (pattern(rf"^we (?={_HABITS}\b)(?!run (?:into|out)|keep \w+ing|.*\b{_OF_A_STORY}\b)"), "", Durability.CUSTOM),
    (pattern(rf"^{_THE_PROJECT} (?:only )?uses "), "use ", Durability.CUSTOM),
    (pattern(rf"^{_THE_PROJECT} (always|never) uses "), r"\1 use ", Durability.RULE),
    (pattern(rf"^(?:we're|we are|{_THE_PROJECT} is) (?:using|on) (?={_TOOL})"), "use ", Durability.CUSTOM),
    (pattern(r"^I want ((?:\S+ ){1,4}?)(?:to be |(?=in ))"), r"keep \1", Durability.TASK),
    (
        pattern(r"^we(?:'ve| have)? (?:switched|moved|migrated) from (\S+) to (\S+)"),
        r"use \2, not \1",
        Durability.CUSTOM,
    ),
    (
        pattern(r"^I (?:always |generally |usually |really |much |strongly )?prefer (?:that you |you |to )"),
        "",
        Durability.CUSTOM,
    ),
    (pattern(r"^(?:I (?:\w+ly |always |much )?)?prefer "), "prefer ", Durability.CUSTOM),
    (pattern(r"^I(?:'d| would) (?:prefer|rather) (?:that |if )?you (?:didn't|not) "), "don't ", Durability.HINT),
    (pattern(rf"^(?={_TOOL}`?,? (?:not|never) {_TOOL}\W*$)"), "use ", Durability.CUSTOM),
    (pattern(r"^I (?:really )?(?:hate|can't stand) (?!how|when|to |what|the |my |it\b)"), "avoid ", Durability.HINT),
    (pattern(r"^I(?:'d| would) (?:prefer|rather) (?:that |if )?you "), "", Durability.HINT),
    (
        pattern(r"^I (?:really )?(?:hate|dislike|don't (?:like|want)|can't stand) (?!how|when|to |what)"),
        "avoid ",
        Durability.OBJECTION,
    ),
    (
        pattern(r"^no (?:more )?(?!need|idea|problem|worries|longer|one|way)(?=.* in (?:the )?\w+)"),
        "never use ",
        Durability.OBJECTION,
    ),
    (pattern(r"^no (?:more )?(?!need|idea|problem|worries|longer|one|way)"), "never use ", Durability.TASK),
)
_CONDITION = pattern(
    r"""^(?P<when>(?:whenever|every time|each time|any ?time|when|before|after|if|for|in) [^,]{3,80}?)
    (?:, (?:then )?| (?=always |never |don't |make sure |you (?:need to|have to|must) )
    |(?<!\bto)(?<!\byou)(?<!\bwe)(?<!\bI) (?=use ))(?P<order>.+)"""
)
_RECURS = pattern(
    r"""\b(?:whenever|(?:every|each|any) ?time|(?:before|after|on|with|for) (?:every|each|any)
     (?:\w+ )?(?:commit|push|PR|pull request|change|edit|release|deploy|merge|task))\b"""
)
_ABOUT_THE_PRODUCT = pattern(r"(?:when\w*|if|after|before|\w+ time) (?:the|an?|it|they|users?|someone)\b")
_ROUTINE = pattern(r"\b(?:before|after|when) (?:\w+ing|you \w+)\b")
_OBLIGATION = pattern(
    r"""^(?P<subject>(?:\S+ ){1,7}?)(?:(?:should|must|needs?|requires?|gets?(?= an? )|ha(?:s|ve) to)
     (?P<always>always |never )?\w+
    |(?:are|is) (?:always )?(?:run|built|managed|generated|deployed) (?:with|via|through)
    |(?:always )?(?:go|goes|live|belong|belongs) (?:in|under|next to|through|into)) ?\S"""
)
# "All rows should have a border" is about one screen. Code that is yet to be written is not.
_UNIVERSAL = pattern(
    r"""(?:(?:all|every|any) )?new (?!(?:user|customer|visitor|account)s?\b)
    |(?:all|every) .* be (?:stored|named|written|prefixed|documented|logged|typed|validated|pinned)\b
    |.* never be \w+ (?:by hand|manually)"""
)
_FACT_AND_DENIAL = pattern(
    r"(?:\S+ ){1,5}(?:is|are|lives?|runs?|go(?:es)?) (?P<always>always )?(?!not |in \S+\.\w)[^,]+,? (?:not|never) \S"
)
_OF_A_FAULT = pattern(r"\b(?:(?:is|are) \w+ing|fail\w*|bugs?|errors?|broken|wrong|problem|issue|still|but|now)\b")
_CHOICE = pattern(r"^(?:use|run|stick) .*(?:\b(?:not|never|instead of|rather than)|don't use) \S")
_CONVENTION = pattern(r"^use .+ for (?:all |any |new )?(?!the |a |an |my |our )(?:[\w-]+ )?[\w-]+(?:s|ing)\b")
_PARTICULAR = pattern(r"\b(?:the|a|an|my|your|any(?:thing| \w+ yet| files| code| changes)|else|other)\b")
# After "always" or "never", these more often say what some code should do.
_OF_CODE = pattern(
    r"""(?:be|do|go|try|wait|look|start|stop|let|say|take|return|show)\b
    |(?:pass|set|send|load|fetch|close|open|clear|reset|sort|save|retry|throw|append|include|cache|default to) the """
)


def order_in(text: str) -> Instruction | None:
    """The order with which `text` begins. `text` has no fillers or markers."""
    if (condition := _CONDITION.match(text)) and (order := _unconditional(condition["order"])):
        return _conditional(condition["when"], order)
    return _unconditional(text)


def _conditional(when: str, order: Instruction) -> Instruction | None:
    if order.force is Durability.STATEMENT:
        return None
    force = order.force
    if _ABOUT_THE_PRODUCT.match(when) and not is_about_practice(when):
        force = Durability.TASK
    elif _RECURS.match(when) and re.search(r"(?i)\byou\b|commit|push", when):
        force = Durability.RULE
    elif _is_routine(when, order):
        force = max(force, Durability.HINT)
    return Instruction(f"{order.text.rstrip('.!')} {when[0].lower()}{when[1:]}", force)


def _is_routine(when: str, order: Instruction) -> bool:
    if re.fullmatch(r"(?i)for (?!the |an? )(?:\S+ )?\w+(?:s|ing)", when):
        return first_word(order.text) == "use"
    if re.match(r"(?i)if you (?:change|edit|touch|modify|add)\b", when):
        return bool(re.match(r"(?i)(?:re)?(?:run|build|generate)|update|bump", order.text))
    return bool(_ROUTINE.match(when)) and not re.search(r"(?i)done|finish|start|that|'re\b", when)


def _unconditional(text: str) -> Instruction | None:
    spoken = text
    if (habit := _TEAM_HABIT.match(text)) and (verb := base_verb(habit["verb"])):
        text = f"we {habit['often'] or ''}{verb} {text[habit.end() :]}"
    for opening, replacement in _OPENINGS:
        if opening.match(text):
            text = opening.sub(replacement, text)
    if (ongoing := re.match(r"(?i)(never|always|don't) be (\w+ing) ", text)) and (verb := base_verb(ongoing[2])):
        text = f"{ongoing[1]} {verb} {text[ongoing.end() :]}"
    for declaration, replacement, force in _DECLARATIONS:
        if declaration.match(text):
            text = declaration.sub(replacement, text)
            return Instruction(
                text, Durability.RULE if force is Durability.CUSTOM and _is_lasting_choice(text) else force
            )
    if (stop := re.match(r"(?i)(?:stop|quit|avoid) (\w+ing) (.+)", text)) and (verb := base_verb(stop[1])):
        what = stop[2].partition(",")[0]
        is_kind = _is_general(what) or (verb == "use" and not _PARTICULAR.search(masked(what)))
        is_kind = is_kind or bool(_RECURS.search(what))
        # Only what happened more than once can be stopped.
        weak = Durability.HINT if is_about_practice(what) and " and " not in masked(what) else Durability.OBJECTION
        return Instruction(f"never {verb} {stop[2]}", Durability.RULE if is_kind else weak)
    if (imperative := _imperative_force(text)) is not None:
        is_advice = text != spoken and first_word(spoken) == "you" and "`" in text
        return Instruction(text, max(imperative, Durability.HINT) if is_advice else imperative)
    return _statement(text)


def _imperative_force(text: str) -> Durability | None:
    first, _, rest = text.lower().partition(" ")
    if first in ("always", "never"):
        verb = first_word(rest.removeprefix("only "))
        if verb not in VERBS:
            return None
        return Durability.HINT if _OF_CODE.match(rest) and not is_about_practice(rest) else Durability.RULE
    if first == "don't":
        return _prohibition_force(rest)
    if text.lower().startswith("only use "):
        return Durability.CUSTOM
    if first not in VERBS or re.match(
        r"(?:\S+ )?(?:is|are|was|should|must|needs?|ha(?:s|ve) to|fails?|failed|always|never)\b", rest
    ):
        return None
    return _command_force(text)


def _prohibition_force(rest: str) -> Durability | None:
    verb, _, what = rest.partition(" ")
    if verb not in VERBS:
        return None
    if re.search(r"\b(?:ever|by hand|manually|directly|unless i|without (?:asking|my))\b", what):
        return Durability.RULE if is_about_practice(rest) else Durability.CUSTOM
    if _is_general(what) and category_of(what) in ("git", "style") and re.search(r" (?:in|to) .*s\W*$", what):
        return Durability.RULE
    return Durability.CUSTOM if _is_general(what) or (verb == "use" and " " not in what) else Durability.OBJECTION


def _command_force(text: str) -> Durability:
    hidden = masked(text)
    if _RECURS.search(hidden) or re.search(r"(?i)(?:, always|, never \w.*)\W*$", hidden):
        return Durability.RULE if is_about_practice(text) or "you" in hidden.split() else Durability.HINT
    if _CHOICE.match(hidden):
        if len(tools_in(text)) >= 2 and not re.search(r"(?i)\bfor the\b", hidden):
            return Durability.RULE
        return Durability.OBJECTION if " the " in hidden and not is_about_practice(text) else Durability.HINT
    if _CONVENTION.match(hidden) or (_ROUTINE.search(hidden) and is_about_practice(text)):
        return Durability.HINT
    return Durability.OBJECTION if first_word(text) in ("use", "avoid", "keep", "stick") else Durability.TASK


def _statement(text: str) -> Instruction | None:
    if len(text.split()) < 3 or re.match(r"(?i)(?:I|to|you|it|they|that|there|what|why|how|maybe)\b", text):
        return None
    if not (obligation := _OBLIGATION.match(masked(text))):
        return Instruction(text, Durability.HINT if _corrects_a_belief(text) else Durability.STATEMENT)
    subject = text[: obligation.end("subject")]
    is_kind = re.search(r"(?i)^(?:all|every|new) |s $", subject) and not subject.lower().startswith("the ")
    if is_kind and is_about_practice(subject) and not re.search(r"(?i)(?:must|should|to) (?:still )?pass", text):
        is_firm = obligation["always"] or re.search(r"(?i)\b(?:must|always|all|every)\b", text)
        return Instruction(text, Durability.RULE if is_firm else Durability.CUSTOM)
    if _UNIVERSAL.match(masked(text)):
        return Instruction(text, Durability.HINT)
    return Instruction(text, Durability.OBJECTION if is_kind or is_about_practice(text) else Durability.STATEMENT)


def _corrects_a_belief(text: str) -> bool:
    """As in "the default branch is develop, not main". A report of a fault has the same shape."""
    hidden = masked(text)
    if _OF_A_FAULT.search(hidden) or not (fact := _FACT_AND_DENIAL.match(hidden)):
        return False
    return is_about_practice(text) or bool(fact["always"])


def _is_general(what: str) -> bool:
    """Whether an object such as "emoji to commit messages" names a kind and not one case."""
    return is_about_practice(what) and not _PARTICULAR.search(masked(what))


def _is_lasting_choice(text: str) -> bool:
    contrasts = re.search(r"(?i)\b(?:over|not|never|instead of|rather than)\b", masked(text)[len("never") :])
    return ", never " in text or (bool(contrasts) and not _PARTICULAR.search(masked(text)))


def is_habit(order: Instruction) -> bool:
    """Whether `order` could be followed again and again, unlike "bump lodash"."""
    return order.force > Durability.TASK or bool(re.match(rf"(?i){_HABITS}\b", order.text))
