"""Recognising the ways in which English gives an instruction, and rewriting each as an imperative."""

import re
from dataclasses import dataclass
from enum import IntEnum

from reflectd.daemon.rules.titles import masked
from reflectd.daemon.text.patterns import pattern
from reflectd.daemon.text.vocabulary import (
    TOOLS,
    VERBS,
    base_verb,
    category_of,
    first_word,
    is_about_practice,
    may_be_verb,
    tools_in,
)


class Durability(IntEnum):
    """How lasting an instruction sounds by its grammar alone."""

    STATEMENT = 0  # "staging is on port 6432": a lesson only after "from now on" or "remember"
    TASK = 1  # "add a test": a lesson only after "from now on"
    OBJECTION = 2  # "don't touch the lock file": worth proposing as a correction
    CUSTOM = 3  # "we use pnpm": active with "here", or as a correction
    RULE = 4  # "never push to main"


@dataclass(frozen=True, slots=True)
class Instruction:
    text: str
    durability: Durability


_TOOL = rf"`?(?:{'|'.join(sorted(TOOLS))})\b"
# Openings that add nothing to the instruction, each with its replacement.
_OPENINGS = (
    (pattern(r"^(?:can|could|would|will) you (?:not|stop to) "), "don't "),
    (pattern(r"^(?:can|could|would|will) you "), ""),
    (pattern(r"^I(?:'d| would)? (always )?(?:want|need|like|expect) you to "), r"\1"),
    (pattern(r"^I don't want you to ever |^(?:you're|you are) not (?:allowed|supposed) to "), "never "),
    (pattern(r"^I (don't|never) want you to (?:ever )?"), r"\1 "),
    (pattern(r"^(?:you|we) (always |never )?(?:should|must|need to|have to|gotta|are to) "), r"\1"),
    (pattern(r"^(?:never|don't) forget to (?=always )|^let's (?=always |never |not |use )"), ""),
    (pattern(r"^(?:never forget|make it a (?:habit|rule)|you (?:keep forgetting|always forget)) to "), "always "),
    (pattern(rf"^(always|never|don't) (?=`|{_TOOL} \S)"), r"\1 run "),
    (pattern(r"^(always )?(?:(?:make|be) sure (?:to|you|that you)|remember to|don't forget to) "), r"\1"),
    (pattern(r"^(?:not to|not(?= use )) "), "don't "),
    (pattern(r"^to (?=always |never |use )"), ""),
)
_HABITS = r"""(?:use|commit|push|force[- ]push|merge|squash|rebase|deploy|release|write|edit|pin|prefix|name|import
    |keep|put|store|mock|vendor|gitignore|check in|tag|sign|indent|follow|prefer|run|hard-?code|allow|branch|add)"""
_THE_PROJECT = r"(?:this|our|the) (?:project|repo|repository|code ?base|monorepo|team)"
# "We push events to a queue and then they get lost" describes a fault, not a custom.
_DESCRIBES_A_FAULT = r"(?:wrong|too|twice|still|currently|but|and (?:then|it|they|now|I)|some(?:where|how|times))"
_TEAM_HABIT = pattern(r"^(?:our|the|my) team (?P<often>always |never )?(?P<verb>\w+s) ")
_DECLARATIONS = (
    (pattern(rf"^(?:we|I) (always|never) (?={_HABITS}\b)"), r"\1 ", Durability.RULE),
    (pattern(r"^we only (?=use )"), "", Durability.RULE),
    (pattern(rf"^(?:this is|it's|it is) an? ({_TOOL}`?) (?:project|repo|monorepo)\b"), r"use \1", Durability.CUSTOM),
    (pattern(rf"^(?:we don't|{_THE_PROJECT} (?:doesn'?t|does not)) (?={_HABITS}\b)"), "never ", Durability.CUSTOM),
    (
        pattern(rf"^we (?={_HABITS}\b)(?!run (?:into|out)|keep \w+ing|.*\b{_DESCRIBES_A_FAULT}\b)"),
        "",
        Durability.CUSTOM,
    ),
    (pattern(rf"^{_THE_PROJECT} (?:only |(always |never ))?uses "), r"\1use ", Durability.CUSTOM),
    (pattern(rf"^(?:we're|we are|{_THE_PROJECT} is) (?:using|on) (?={_TOOL})"), "use ", Durability.CUSTOM),
    (pattern(r"^I want ((?:\S+ ){1,4}?)(?:to be |(?=in ))"), r"keep \1", Durability.TASK),
    (pattern(r"^we(?:'ve| have)? (?:switch|mov|migrat)ed from (\S+) to (\S+)"), r"use \2, not \1", Durability.CUSTOM),
    (pattern(r"^I (?:\w+ly |always |much )?prefer (?:that you |you |to )"), "", Durability.CUSTOM),
    (pattern(r"^(?:I (?:\w+ly |always |much )?)?prefer "), "prefer ", Durability.CUSTOM),
    (pattern(rf"^(?={_TOOL}`?,? (?:not|never) {_TOOL}\W*$)"), "use ", Durability.CUSTOM),
    (pattern(r"^no (?:more )?(?!need|idea|problem|worries|longer|one|way)"), "never use ", Durability.TASK),
)
_CONDITION = pattern(
    r"""^(?P<when>(?:whenever|every time|each time|any ?time|when|before|after|if|for|in) [^,]{3,80}?)
    (?:, (?:then )?| (?=always |never |don't |make sure |you (?:need to|have to|must|should) )
    |(?<!\bto)(?<!\byou)(?<!\bwe)(?<!\bI)(?<!\bthey)(?<!not)(?<!n't)(?<!ould)(?<!\bcan)(?<!\bdid) (?=use ))
    (?P<order>.+)"""
)
_RECURS = pattern(
    r"""\b(?:whenever|(?:every|each|any) ?time|(?:before|after|on|with|for) (?:every|each|any)
     (?:\w+ )?(?:commit|push|PR|pull request|change|edit|release|deploy|merge|task))\b"""
)
_ABOUT_THE_PRODUCT = pattern(r"(?:when\w*|if|after|before|\w+ time) (?:the|an?|it|they|users?|someone)\b")
_OBLIGATION = pattern(
    r"^(?P<subject>(?!the )(?:\S+ ){0,4}?\S+s) (?:must|(?:should|needs? to) (?:always|never)) (?!(?:still )?pass)"
)
_HOW_IT_IS_DONE = pattern(r" (?:is|are) (?:run|built|generated|deployed) (?:with|via) |(?P<always>, always\W*$)")
_CHOICE = pattern(r"^(?:use|run|stick) .*(?:\b(?:not|never|instead of|rather than)|don't use) \S")
_PARTICULAR = pattern(r"\b(?:the|a|an|my|your|any(?:thing| \w+ yet| files| code| changes)|else|other)\b")
# After "always" or "never", these say what one piece of code should do.
_OF_CODE = pattern(
    r"""(?:show|hide|pass|set|send|load|fetch|close|open|clear|reset|sort|save|retry|throw|return|include|cache|call
    |default to) (?:\d|the (?!.*\b(?:with|before|after|first|via)\b)|.*(?-i:\b[a-z]+[A-Z]\w))"""
)


def instruction_in(text: str) -> Instruction | None:
    """The instruction with which `text` begins, if any. `text` must have been through `strip_qualifiers`."""
    condition = _CONDITION.match(text)
    if not (
        condition
        and (instruction := _unconditional(condition["order"]))
        and instruction.durability > Durability.STATEMENT
    ):
        return _unconditional(text)
    when, durability = condition["when"], instruction.durability
    if _ABOUT_THE_PRODUCT.match(when) and not is_about_practice(when):
        durability = Durability.TASK
    elif _RECURS.match(when) and re.search(r"(?i)\byou\b|commit|push", when):
        durability = Durability.RULE
    return Instruction(f"{instruction.text.rstrip('.!')} {when[0].lower()}{when[1:]}", durability)


def _unconditional(text: str) -> Instruction | None:
    if (habit := _TEAM_HABIT.match(text)) and (verb := base_verb(habit["verb"])):
        text = f"we {habit['often'] or ''}{verb} {text[habit.end() :]}"
    for opening, replacement in _OPENINGS:
        text = opening.sub(replacement, text) if opening.match(text) else text
    if (ongoing := re.match(r"(?i)(never|always|don't) be (\w+ing) ", text)) and (verb := base_verb(ongoing[2])):
        text = f"{ongoing[1]} {verb} {text[ongoing.end() :]}"
    for declaration, replacement, durability in _DECLARATIONS:
        if declaration.match(text):
            text = declaration.sub(replacement, text)
            return Instruction(
                text, Durability.RULE if durability is Durability.CUSTOM and _is_lasting(text) else durability
            )
    if (stop := re.match(r"(?i)(?:stop|quit|avoid) (\w+ing) (.+)", text)) and (verb := base_verb(stop[1])):
        what = stop[2].partition(",")[0]
        is_kind = _is_general(what) or _RECURS.search(what) or (verb == "use" and not _PARTICULAR.search(masked(what)))
        return Instruction(f"never {verb} {stop[2]}", Durability.RULE if is_kind else Durability.OBJECTION)
    plain = _durability(text)
    return None if plain is None else Instruction(text, plain)


def _durability(text: str) -> Durability | None:
    first, _, rest = text.lower().partition(" ")
    if first in ("always", "never", "don't"):
        action = re.sub(r"^(?:\w+ly|just|first) (?<!apply )(?<!reply )(?<!rely )(?<!supply )", "", rest)
        if not may_be_verb(first_word(action)):
            return None
        if first == "don't":
            return _prohibition_durability(rest)
        is_of_code = _OF_CODE.match(text.partition(" ")[2]) and not is_about_practice(rest)
        return Durability.OBJECTION if is_of_code else Durability.RULE
    if text.lower().startswith("only use "):
        return Durability.CUSTOM
    if (obligation := _OBLIGATION.match(masked(text))) and is_about_practice(obligation["subject"]):
        return Durability.RULE
    if first in VERBS and not re.match(
        r"(?:\S+ )?(?:is|are|was|should|must|needs?|fails?|failed|(?<!, )never)\b", rest
    ):
        return _command_durability(text)
    if is_about_practice(text) and (custom := _HOW_IT_IS_DONE.search(masked(text))):
        return Durability.RULE if custom["always"] else Durability.CUSTOM
    is_about_someone = re.match(r"(?i)(?:I|to|you|it|they|that|there|what|why|how|maybe)\b", text)
    return None if is_about_someone or len(text.split()) < 3 else Durability.STATEMENT


def _prohibition_durability(rest: str) -> Durability:
    verb, _, what = rest.partition(" ")
    if re.search(r"\b(?:ever|by hand|manually|directly|unless i|without (?:asking|my))\b", what):
        return Durability.RULE if is_about_practice(rest) else Durability.CUSTOM
    if _is_general(what) and category_of(what) in ("git", "style") and re.search(r" (?:in|to) .*s\W*$", what):
        return Durability.RULE
    # What is not to be run is usually not to be run just now.
    is_custom = (verb != "run" and _is_general(what)) or (verb == "use" and " " not in what)
    return Durability.CUSTOM if is_custom else Durability.OBJECTION


def _command_durability(text: str) -> Durability:
    hidden = masked(text)
    if _RECURS.search(hidden) or re.search(r"(?i)(?:, always|, never \w.*)\W*$", hidden):
        is_rule = is_about_practice(text) or "you" in hidden.split() or _CHOICE.match(hidden)
        return Durability.RULE if is_rule else Durability.OBJECTION
    if _CHOICE.match(hidden) and len(tools_in(text)) >= 2 and not re.search(r"(?i)\bfor the\b", hidden):
        return Durability.RULE
    return Durability.OBJECTION if first_word(text) in ("use", "avoid", "stick") else Durability.TASK


def _is_general(what: str) -> bool:
    """Whether an object such as "emoji to commit messages" names a kind and not one case."""
    return is_about_practice(what) and not _PARTICULAR.search(masked(what))


def _is_lasting(choice: str) -> bool:
    contrasts = re.search(r"(?i)\b(?:over|not|never|instead of|rather than)\b", masked(choice)[len("never") :])
    return ", never " in choice or (bool(contrasts) and not _PARTICULAR.search(masked(choice)))


def is_habit(instruction: Instruction) -> bool:
    """Whether `instruction` could be followed again and again, unlike "bump lodash"."""
    return instruction.durability > Durability.TASK or bool(re.match(rf"(?i){_HABITS}\b", instruction.text))
