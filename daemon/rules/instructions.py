"""Finding the person's standing instructions and corrections in a prompt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from msgspec import Struct

from reflectd.daemon.rules.imperatives import Durability, Instruction, instruction_in, is_habit
from reflectd.daemon.rules.languages import foreign_instruction
from reflectd.daemon.rules.qualifiers import Qualifiers, is_for_now, strip_qualifiers
from reflectd.daemon.rules.sentences import Sentence, reports, sentences
from reflectd.daemon.rules.titles import as_sentence, masked, split_reason, stands_alone, tidied, title_of
from reflectd.daemon.text.patterns import PrefilteredPattern, pattern
from reflectd.daemon.text.safety import is_bypass
from reflectd.daemon.text.vocabulary import VERBS, first_word, is_about_practice, shortened, tools_in
from reflectd.store.redaction import REDACTED, holds_secret, redact

# In a longer prompt, "always" and "never" are usually about one task.
MAX_CHAT_CHARS = 1_500
# In a longer prompt, a list under a heading such as "Rules" applies only to that task.
MAX_LIST_CHARS = 600
MAX_SENTENCES = 400
MAX_CLAUSES = 6
MAX_TITLE_CHARS = 160
MAX_BODY_CHARS = 500

# Confidence ranks the kinds of evidence. It is not a measured probability.
EXPLICIT = 0.9
PLAIN = 0.8
WEAK = 0.5

# Only for speed: a sentence without a marker or one of these gives no rule.
_MAY_LAST = re.compile(
    r"\buse\b|always|never|n't|\bnot\b|\bno\b|\bwe\b|prefer|instead|rather|stop|quit|avoid|must|only|every|each"
    r"|any ?time|habit|forget|project|repo|code ?base|team| (?:with|via) "
)
_QUESTION = pattern(
    r"""\?\W*$|^(?:why|what|how(?! many times)|where|who|should|shall|is|are|does|did
    |(?:do|can|could|would) (?:we|I)|do you)\b"""
)
_REQUEST = pattern(r"^(?:can|could|would|will) you (?:always|never|stop|not)\b")
_HEDGE = PrefilteredPattern(
    r"\b(?:maybe|perhaps|might|probably|wonder\w*|not sure|I (?:think|guess)|used to|what if)\b"
)
_BOUNDARY = pattern(r"[,;:] | [—–-]+ |—| (?=but |so |and )")
_CONDITIONAL = pattern(r"if|when|unless")
_PRONOUN = re.compile(r"(?<=\w )(?:it|them)\b")
_RULES_HEADING = pattern(r"\b(?:rules|conventions|preferences|house style|standards|to remember)\b")
_SETS_A_TASK = pattern(
    r"""(?:(?:can|could) you |let's |I (?:want|need) (?:to )?)?
    (?:add|build|create|implement|write|make|review|analy[sz]e|summari[sz]e|generate|refactor|audit|design)
     (?:(?:an?|the|this|these|me) |\w+\.$)"""
)
_EXPLANATION = pattern(r"(?:it|its|they|that|because|otherwise|the reason|last time|CI)\b")
_NAMED_SUBJECT = re.compile(r"(?:[Tt]he )?(`[^`]+`|\S*[\w*][./]\S*|\w+s(?= are generated))(?: \w+)? (?:is|are|gets?) ")
# In "api.go comes from `make proto`, so never edit it", the command is not what might be edited.
_MADE_BY_COMMAND = re.compile(r"(?:[Tt]he )?(?P<made>`[^`]+`|\S*[\w*][./]\S*)?.*\b(?:from|by) `[^` ]+ [^`]+`")
_EDITS = pattern(r"\b(?:edit|change|modify|write|touch|commit) (?:it|them)\b")
_COMPLAINT = pattern(
    r"^(?:we|I) (?:always|never) .*\b(?:(?:that's|that is|which is) (?:the |a )?(?:problem|issue|bad|wrong))"
)
_OWN_PLANS = pattern(r"I(?:'m|'ll| am| will| want to| need to| just)\b")
_GENERATED = pattern(r"generated|overwritten|vendored")
_SHORT_REFUSAL = pattern(r"(?:never|not|no|don't)(?: use)? (?P<what>\S+(?: \S+){0,2}?)[.!]*$")


class Rule(Struct, frozen=True):
    """A standing instruction, worded as a lesson."""

    title: str
    body: str
    confidence: float
    everywhere: bool  # the person said that it holds in all projects
    quote: str
    directory: str = ""  # in which it was said, if it comes from a transcript

    @property
    def is_weak(self) -> bool:
        return self.confidence < PLAIN


@dataclass(frozen=True, slots=True)
class _Statement:
    """An instruction with its qualifiers, its reason and the text that it came from."""

    instruction: Instruction
    qualifiers: Qualifiers
    reason: str
    quote: str
    line: int


def instructions(text: str, *, is_correction: bool = False) -> list[Rule]:
    """The rules in a redacted prompt."""
    # Rewording can put a value next to a name such as "password" for the first time.
    return [
        rule
        for rule in _rules(text, is_correction)
        if len(rule.title) <= MAX_TITLE_CHARS and REDACTED not in redact(rule.title) and not holds_secret(rule.body)
    ]


def says_everywhere(text: str) -> bool:
    """Whether the text says that it applies in all projects."""
    said = [sentence.text for sentence in sentences(text)]
    return any(
        strip_qualifiers(each)[1].everywhere or ((instruction := foreign_instruction(each)) and instruction.everywhere)
        for each in said
    )


def _rules(text: str, is_correction: bool) -> Iterator[Rule]:
    said = list(islice(sentences(text), MAX_SENTENCES))
    length = sum(len(sentence.text) for sentence in said)
    is_long = length > MAX_CHAT_CHARS
    if length > MAX_LIST_CHARS:
        said = [Sentence(each.text, each.line, _RULES_HEADING.sub("", each.heading)) for each in said]
    is_task = any(_SETS_A_TASK.match(tidied(each.text)) for each in said[:2])
    said = list(_unreported(said))
    for statement in _statements(said, text, Qualifiers(correction=is_correction)):
        if not (confidence := _confidence(statement)):
            continue
        title = title_of(statement.instruction.text)
        if confidence < EXPLICIT and (is_long or (is_task and not is_about_practice(title))):
            confidence = WEAK if confidence >= PLAIN else 0
        if confidence and stands_alone(title):
            yield Rule(
                title, _body(title, statement.reason), confidence, statement.qualifiers.everywhere, statement.quote
            )
    for sentence in said:
        if (instruction := foreign_instruction(sentence.text)) and not is_for_now(sentence.text):
            body = _body(instruction.title, instruction.reason)
            yield Rule(instruction.title, body, WEAK if is_long else PLAIN, instruction.everywhere, sentence.text)


def _unreported(said: list[Sentence]) -> Iterator[Sentence]:
    """Drop the rest of a line after "the README says:"."""
    reported_line = -1
    for sentence in said:
        if sentence.line != reported_line:
            yield sentence
            if ":" in sentence.text and (end := reports(masked(sentence.text))) and ":" in sentence.text[end - 1 :]:
                reported_line = sentence.line


def _statements(said: list[Sentence], source: str, carried: Qualifiers) -> list[_Statement]:
    """The instructions in these sentences. `carried` are the qualifiers that apply to the first."""
    found: list[_Statement] = []
    previous = ""
    for index, sentence in enumerate(said):
        text = tidied(sentence.text)
        rest, qualifiers = strip_qualifiers(text)
        last = found[-1] if found and index and found[-1].quote.endswith(said[index - 1].text) else None
        last = last if last and last.line == sentence.line else None
        if last and (joined := _continued(last, rest, qualifiers)):
            start = source.find(last.quote)
            end = source.find(sentence.text, start + len(last.quote)) + len(sentence.text)
            found[-1] = replace(joined, quote=source[start:end])
        elif not (is_for_now(sentence.heading) or _is_question(rest, qualifiers)):
            context = carried | _heading_qualifiers(sentence.heading)
            may_last = context | qualifiers != Qualifiers() or _MAY_LAST.search(text.lower())
            if may_last and (statement := _best_statement(text, previous, context)):
                found.append(replace(statement, quote=sentence.text, line=sentence.line))
        # A bare "Remember this." marks the next sentence; a "no" colours the whole prompt.
        is_bare = not rest and not sentence.text.endswith(":")
        carried = Qualifiers(correction=carried.correction or qualifiers.correction) | (
            qualifiers if is_bare else Qualifiers()
        )
        previous = rest
    return found


def _is_question(text: str, qualifiers: Qualifiers) -> bool:
    is_request = _REQUEST.match(text) or (qualifiers.standing and re.match(r"(?i)(?:can|could) you ", text))
    return bool(_QUESTION.search(text)) and not is_request


def _heading_qualifiers(heading: str) -> Qualifiers:
    qualifiers = strip_qualifiers(tidied(heading))[1]
    return Qualifiers(everywhere=qualifiers.everywhere, here=qualifiers.here) | Qualifiers(
        standing=qualifiers.standing or qualifiers.everywhere or bool(_RULES_HEADING.search(heading))
    )


def _best_statement(text: str, previous: str, context: Qualifiers) -> _Statement | None:
    """The most lasting instruction that starts the sentence or one of its clauses."""
    hidden = masked(text)
    starts = [0, *(boundary.end() for boundary in _BOUNDARY.finditer(hidden))][:MAX_CLAUSES]
    best: _Statement | None = None
    for start in starts:
        lead, lead_qualifiers = strip_qualifiers(text[:start])
        # What follows "add to the FAQ:" is content.
        is_content = hidden[:start].endswith(": ") and lead and lead_qualifiers == Qualifiers()
        if start and (is_content or reports(hidden[:start]) or is_for_now(lead) or _CONDITIONAL.match(lead)):
            break
        clause, qualifiers = strip_qualifiers(text[start:])
        # In "requests hang and never return" the second verb has the first one's subject.
        if hidden[start:].startswith("and ") and first_word(lead) not in VERBS and not qualifiers.standing:
            continue
        statement = _read(clause, lead or previous, context | qualifiers | lead_qualifiers)
        # "Fix the test, and from now on run the linter": the marker belongs to the second clause.
        takes_marker = qualifiers.standing and not lead_qualifiers.standing and hidden[start:].startswith("and ")
        if statement and (best is None or _outranks(statement, best, takes_marker=takes_marker)):
            best = statement
    return best


def _outranks(later: _Statement, earlier: _Statement, *, takes_marker: bool) -> bool:
    if not stands_alone(title_of(later.instruction.text)):
        return False
    if not _confidence(earlier) or not stands_alone(title_of(earlier.instruction.text)):
        return True
    return _confidence(later) > _confidence(earlier) or (
        takes_marker and earlier.instruction.durability < Durability.CUSTOM
    )


def _read(clause: str, before: str, qualifiers: Qualifiers) -> _Statement | None:
    text, reason = split_reason(clause)
    if is_for_now(text) or is_for_now(reason[:20]) or _HEDGE.search(f"{before[-30:]} {masked(text)}"):
        return None
    if _COMPLAINT.search(clause):
        return None
    has_subject = _NAMED_SUBJECT.match(before)
    name = _antecedent(before, text) if has_subject or _PRONOUN.search(text) else None
    if name and not stands_alone(title_of(text)):
        text = _PRONOUN.sub(lambda _: name, text, count=1)
        reason = reason or (before if has_subject else "")
    instruction = instruction_in(text)
    if instruction is None or (
        instruction.durability < Durability.RULE and _OWN_PLANS.match(reason) and not qualifiers.standing
    ):
        return None
    return _continued_in_clause(_Statement(instruction, qualifiers, reason, "", 0))


def _antecedent(before: str, order: str) -> str | None:
    """What "it" in the order stands for, if the words before name exactly one thing."""
    if subject := _NAMED_SUBJECT.match(before):
        return subject[1]
    if _EDITS.search(order) and (origin := _MADE_BY_COMMAND.match(before)):
        return origin["made"]
    names = re.findall(r"`[^`]+`", before) or tools_in(before)
    return names[0] if len(names) == 1 and "them" not in order.split() else None


def _continued_in_clause(statement: _Statement) -> _Statement:
    """Read "don't use npm, use pnpm" and "use pnpm; never npm" as one choice."""
    if choice := re.match(r"(?i)((?:never|don't) use [^,]+), (.+)", statement.instruction.text):
        first = replace(statement, instruction=Instruction(choice[1], statement.instruction.durability), reason="")
        if joined := _joined_choice(first, strip_qualifiers(choice[2])[0]):
            return replace(joined, reason=statement.reason)
    return _joined_choice(replace(statement, reason=""), statement.reason) or statement


def _continued(last: _Statement, rest: str, qualifiers: Qualifiers) -> _Statement | None:
    """`last` with the next sentence folded in, if that one only completes it."""
    if joined := _joined_choice(last, rest):
        return replace(joined, qualifiers=last.qualifiers | qualifiers)
    if not rest.strip(".! ") or rest.lower().rstrip(".!") in ("always", "ever"):
        return replace(last, qualifiers=last.qualifiers | qualifiers | Qualifiers(standing=bool(rest.strip(".! "))))
    if not last.reason and _EXPLANATION.match(rest) and not rest.endswith("?"):
        return replace(last, reason=re.sub(r"(?i)^because ", "", rest))
    return None


def _joined_choice(last: _Statement, text: str) -> _Statement | None:
    """Join "use X" and "never Y", in either order."""
    if not text:
        return None
    text, reason = split_reason(text)
    title = title_of(last.instruction.text)
    refusal = _SHORT_REFUSAL.match(text)
    if refusal and re.fullmatch(r"Use [^,]+", title):
        if first_word(refusal["what"]) in VERBS or is_for_now(text):
            return None
        choice, durability = f"{title}, not {refusal['what']}", Durability.RULE if first_word(text) == "never" else 0
    elif (
        title.startswith("Never use ") and (other := instruction_in(text)) and first_word(title_of(other.text)) == "use"
    ):
        choice, durability = f"{title_of(other.text)}, not {title.removeprefix('Never use ')}", other.durability
    else:
        return None
    joined = instruction_in(choice)
    strongest = Durability(max(durability, last.instruction.durability, joined.durability if joined else 0))
    return replace(last, instruction=Instruction(choice, strongest), reason=last.reason or reason)


def _confidence(statement: _Statement) -> float:
    """How likely the instruction is to be a standing one. 0 if it is only about the current task."""
    durability, qualifiers, text = statement.instruction.durability, statement.qualifiers, statement.instruction.text
    if qualifiers.standing or (qualifiers.everywhere and is_habit(statement.instruction)):
        # "From now on paginate every list" is an instruction, though its verb is not a known one.
        return EXPLICIT if durability > Durability.STATEMENT or qualifiers.explicit else 0
    if durability is Durability.RULE or (
        durability is Durability.CUSTOM and (qualifiers.here or qualifiers.correction)
    ):
        return PLAIN
    # Which tool a platform needs does not depend on the task.
    if qualifiers.platform and durability is Durability.OBJECTION and first_word(text) in ("use", "avoid"):
        return PLAIN
    forbids = first_word(text) in ("never", "don't")
    if forbids and statement.reason and (durability is Durability.CUSTOM or _GENERATED.search(statement.reason)):
        return PLAIN
    is_objection = durability is Durability.OBJECTION and qualifiers.correction
    return WEAK if (durability is Durability.CUSTOM or is_objection) and is_about_practice(text) else 0


def _body(title: str, reason: str) -> str:
    return "" if is_bypass(reason) and not is_bypass(title) else shortened(as_sentence(reason), MAX_BODY_CHARS)
