"""Finding the person's standing instructions and corrections in a prompt, and turning them into candidates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from msgspec import Struct, structs

from reflectd.daemon.lessons.candidates import Candidate
from reflectd.daemon.lessons.evidence import Basis
from reflectd.daemon.rules.imperatives import Durability, Instruction, is_habit, order_in
from reflectd.daemon.rules.languages import foreign_order
from reflectd.daemon.rules.qualifiers import Marks, is_for_now, peel
from reflectd.daemon.rules.sentences import Sentence, reports, sentences
from reflectd.daemon.rules.titles import as_sentence, masked, split_reason, stands_alone, tidied, title_of
from reflectd.daemon.text.patterns import PrefilteredPattern
from reflectd.daemon.text.safety import is_bypass
from reflectd.daemon.text.vocabulary import (
    VERBS,
    category_of,
    first_word,
    is_about_practice,
    pattern,
    shortened,
    tools_in,
)
from reflectd.store.model.drafts import BY_RULES, Draft, Source
from reflectd.store.redaction import REDACTED, holds_secret, redact

# In a longer prompt, "always" and "never" are usually about one task.
MAX_CHAT_CHARS = 1_500
# In a longer prompt, a list under a heading such as "Rules" applies only to that task.
MAX_LIST_CHARS = 600
MAX_SENTENCES = 400
MAX_CLAUSES = 6
MAX_TITLE_CHARS = 160
MAX_BODY_CHARS = 500
MAX_TAGS = 4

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
class _Spoken:
    """An instruction with its qualifiers, its reason and the text that it came from."""

    order: Instruction
    marks: Marks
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


def rule_candidate(rule: Rule, project: str | None, source: Source) -> Candidate:
    draft = Draft(
        title=rule.title,
        body=rule.body,
        project=None if rule.everywhere else project,
        category=category_of(rule.title),
        tags=tools_in(rule.title)[:MAX_TAGS],
        method=BY_RULES,
        confidence=rule.confidence,
        sources=(structs.replace(source, quote=rule.quote),),
    )
    return Candidate(draft, Basis.PERSON, project, needs=2 if rule.is_weak else 1, says_everywhere=rule.everywhere)


def says_everywhere(text: str) -> bool:
    """Whether the text says that it applies in all projects."""
    said = [sentence.text for sentence in sentences(text)]
    return any(peel(each)[1].everywhere or ((order := foreign_order(each)) and order.everywhere) for each in said)


def _rules(text: str, is_correction: bool) -> Iterator[Rule]:
    said = list(islice(sentences(text), MAX_SENTENCES))
    length = sum(len(sentence.text) for sentence in said)
    is_long = length > MAX_CHAT_CHARS
    if length > MAX_LIST_CHARS:
        said = [Sentence(each.text, each.line, _RULES_HEADING.sub("", each.heading)) for each in said]
    is_task = any(_SETS_A_TASK.match(tidied(each.text)) for each in said[:2])
    said = list(_unreported(said))
    for spoken in _spoken(said, text, Marks(correction=is_correction)):
        if not (confidence := _confidence(spoken)):
            continue
        title = title_of(spoken.order.text)
        if confidence < EXPLICIT and (is_long or (is_task and not is_about_practice(title))):
            confidence = WEAK if confidence >= PLAIN else 0
        if confidence and stands_alone(title):
            yield Rule(title, _body(title, spoken.reason), confidence, spoken.marks.everywhere, spoken.quote)
    for sentence in said:
        if (order := foreign_order(sentence.text)) and not is_for_now(sentence.text):
            body = _body(order.title, order.reason)
            yield Rule(order.title, body, WEAK if is_long else PLAIN, order.everywhere, sentence.text)


def _unreported(said: list[Sentence]) -> Iterator[Sentence]:
    """Drop the rest of a line after "the README says:"."""
    reported_line = -1
    for sentence in said:
        if sentence.line != reported_line:
            yield sentence
            if ":" in sentence.text and (end := reports(masked(sentence.text))) and ":" in sentence.text[end - 1 :]:
                reported_line = sentence.line


def _spoken(said: list[Sentence], source: str, carried: Marks) -> list[_Spoken]:
    """The instructions in these sentences. `carried` are the qualifiers that apply to the first."""
    found: list[_Spoken] = []
    previous = ""
    for index, sentence in enumerate(said):
        text = tidied(sentence.text)
        rest, marks = peel(text)
        last = found[-1] if found and index and found[-1].quote.endswith(said[index - 1].text) else None
        last = last if last and last.line == sentence.line else None
        if last and (joined := _continued(last, rest, marks)):
            start = source.find(last.quote)
            end = source.find(sentence.text, start + len(last.quote)) + len(sentence.text)
            found[-1] = replace(joined, quote=source[start:end])
        elif not (is_for_now(sentence.heading) or _is_question(rest, marks)):
            context = carried | _heading_marks(sentence.heading)
            may_last = context | marks != Marks() or _MAY_LAST.search(text.lower())
            if may_last and (spoken := _first_order(text, previous, context)):
                found.append(replace(spoken, quote=sentence.text, line=sentence.line))
        # A bare "Remember this." marks the next sentence; a "no" colours the whole prompt.
        is_bare = not rest and not sentence.text.endswith(":")
        carried = Marks(correction=carried.correction or marks.correction) | (marks if is_bare else Marks())
        previous = rest
    return found


def _is_question(text: str, marks: Marks) -> bool:
    is_request = _REQUEST.match(text) or (marks.standing and re.match(r"(?i)(?:can|could) you ", text))
    return bool(_QUESTION.search(text)) and not is_request


def _heading_marks(heading: str) -> Marks:
    marks = peel(tidied(heading))[1]
    return Marks(everywhere=marks.everywhere, here=marks.here) | Marks(
        standing=marks.standing or marks.everywhere or bool(_RULES_HEADING.search(heading))
    )


def _first_order(text: str, previous: str, context: Marks) -> _Spoken | None:
    """The most lasting instruction that starts the sentence or one of its clauses."""
    hidden = masked(text)
    starts = [0, *(boundary.end() for boundary in _BOUNDARY.finditer(hidden))][:MAX_CLAUSES]
    best: _Spoken | None = None
    for start in starts:
        lead, lead_marks = peel(text[:start])
        # What follows "add to the FAQ:" is content.
        is_content = hidden[:start].endswith(": ") and lead and lead_marks == Marks()
        if start and (is_content or reports(hidden[:start]) or is_for_now(lead) or _CONDITIONAL.match(lead)):
            break
        clause, marks = peel(text[start:])
        # In "requests hang and never return" the second verb has the first one's subject.
        if hidden[start:].startswith("and ") and first_word(lead) not in VERBS and not marks.standing:
            continue
        spoken = _read(clause, lead or previous, context | marks | lead_marks)
        # "Fix the test, and from now on run the linter": the marker belongs to the second clause.
        takes_marker = marks.standing and not lead_marks.standing and hidden[start:].startswith("and ")
        if spoken and (best is None or _outranks(spoken, best, takes_marker=takes_marker)):
            best = spoken
    return best


def _outranks(later: _Spoken, earlier: _Spoken, *, takes_marker: bool) -> bool:
    if not stands_alone(title_of(later.order.text)):
        return False
    if not _confidence(earlier) or not stands_alone(title_of(earlier.order.text)):
        return True
    return _confidence(later) > _confidence(earlier) or (takes_marker and earlier.order.force < Durability.CUSTOM)


def _read(clause: str, before: str, marks: Marks) -> _Spoken | None:
    text, reason = split_reason(clause)
    if is_for_now(text) or is_for_now(reason[:20]) or _HEDGE.search(f"{before[-30:]} {masked(text)}"):
        return None
    if _COMPLAINT.search(clause):
        return None
    has_subject = _NAMED_SUBJECT.match(before)
    name = _antecedent(before, is_plural="them" in text.split()) if has_subject or _PRONOUN.search(text) else None
    if name and not stands_alone(title_of(text)):
        text = _PRONOUN.sub(lambda _: name, text, count=1)
        reason = reason or (before if has_subject else "")
    order = order_in(text)
    if order is None or (order.force < Durability.RULE and _OWN_PLANS.match(reason) and not marks.standing):
        return None
    return _continued_in_clause(_Spoken(order, marks, reason, "", 0))


def _antecedent(before: str, *, is_plural: bool) -> str | None:
    """What "it" stands for, if the words before name exactly one thing."""
    if subject := _NAMED_SUBJECT.match(before):
        return subject[1]
    names = re.findall(r"`[^`]+`", before) or tools_in(before)
    return names[0] if len(names) == 1 and not is_plural else None


def _continued_in_clause(spoken: _Spoken) -> _Spoken:
    """Read "don't use npm, use pnpm" and "use pnpm; never npm" as one choice."""
    if choice := re.match(r"(?i)((?:never|don't) use [^,]+), (.+)", spoken.order.text):
        first = replace(spoken, order=Instruction(choice[1], spoken.order.force), reason="")
        if joined := _chosen(first, peel(choice[2])[0]):
            return replace(joined, reason=spoken.reason)
    return _chosen(replace(spoken, reason=""), spoken.reason) or spoken


def _continued(last: _Spoken, rest: str, marks: Marks) -> _Spoken | None:
    """`last` with the next sentence folded in, if that one only completes it."""
    if joined := _chosen(last, rest):
        return replace(joined, marks=last.marks | marks)
    if not rest.strip(".! ") or rest.lower().rstrip(".!") in ("always", "ever"):
        return replace(last, marks=last.marks | marks | Marks(standing=bool(rest.strip(".! "))))
    if not last.reason and _EXPLANATION.match(rest) and not rest.endswith("?"):
        return replace(last, reason=re.sub(r"(?i)^because ", "", rest))
    return None


def _chosen(last: _Spoken, text: str) -> _Spoken | None:
    """Join "use X" and "never Y", in either order."""
    if not text:
        return None
    text, reason = split_reason(text)
    title = title_of(last.order.text)
    refusal = _SHORT_REFUSAL.match(text)
    if refusal and re.fullmatch(r"Use [^,]+", title):
        if first_word(refusal["what"]) in VERBS or is_for_now(text):
            return None
        choice, force = f"{title}, not {refusal['what']}", Durability.RULE if first_word(text) == "never" else 0
    elif title.startswith("Never use ") and (other := order_in(text)) and first_word(title_of(other.text)) == "use":
        choice, force = f"{title_of(other.text)}, not {title.removeprefix('Never use ')}", other.force
    else:
        return None
    joined = order_in(choice)
    strongest = Durability(max(force, last.order.force, joined.force if joined else 0))
    return replace(last, order=Instruction(choice, strongest), reason=last.reason or reason)


def _confidence(spoken: _Spoken) -> float:
    """How likely the instruction is to be a standing one. 0 if it is only about the current task."""
    force, marks, text = spoken.order.force, spoken.marks, spoken.order.text
    if marks.standing or (marks.everywhere and is_habit(spoken.order)):
        # "From now on paginate every list" is an instruction, though its verb is not a known one.
        return EXPLICIT if force > Durability.STATEMENT or marks.explicit else 0
    if force is Durability.RULE or (force is Durability.CUSTOM and (marks.here or marks.correction)):
        return PLAIN
    # Which tool a platform needs does not depend on the task.
    if marks.platform and force is Durability.OBJECTION and first_word(text) in ("use", "avoid"):
        return PLAIN
    forbids = first_word(text) in ("never", "don't")
    if forbids and spoken.reason and (force is Durability.CUSTOM or _GENERATED.search(spoken.reason)):
        return PLAIN
    is_objection = force is Durability.OBJECTION and marks.correction
    return WEAK if (force is Durability.CUSTOM or is_objection) and is_about_practice(text) else 0


def _body(title: str, reason: str) -> str:
    return "" if is_bypass(reason) and not is_bypass(title) else shortened(as_sentence(reason), MAX_BODY_CHARS)
