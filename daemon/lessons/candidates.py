"""Deciding what becomes of a candidate. Every learner stores its lessons through `CandidateService`.

A candidate becomes a new lesson, counts as a repeat of an existing one, or supersedes one. The lesson is then either
active, or proposed and held for the person's review.

- One conversation teaches a lesson once, whichever learners find it there.
- An agent that repeats a lesson that it was given (an "echo") has not found it again.
- Only a lesson that was held for weak evidence becomes active by recurring.
- Of two learned lessons that contradict each other, the one stated last stays, in whichever order they are read.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from msgspec import structs

from reflectd.daemon.lessons.evidence import EvidenceKind
from reflectd.daemon.lessons.scoping import are_from_different_packages, is_about, place_of, scoped
from reflectd.daemon.lessons.triggers import triggers_of
from reflectd.daemon.text import comparison
from reflectd.daemon.text.comparison import Relation, compare, contradicts
from reflectd.daemon.text.safety import is_unsafe
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.suggestions import Suggestion
from reflectd.store.lessons.upsert import CONVERSATION, Learned, Outcome, is_after_supersession, last_stated
from reflectd.store.model.drafts import BY_AGENT, BY_MODEL, BY_RECURRENCE, BY_RULES, Draft, Only
from reflectd.store.model.events import Action
from reflectd.store.model.validation import dated
from reflectd.store.store import Store

NEIGHBOURS = 60
_LEARNERS = (BY_RULES, BY_RECURRENCE, BY_AGENT, BY_MODEL)


class HoldReason(StrEnum):
    """Why a lesson is only proposed."""

    WEAK = "weak"
    UNSAFE = "unsafe"
    UNTRUSTED = "untrusted"  # it rests on tool output, or on nothing
    BREAKS_RULE = "breaks_rule"
    GLOBAL = "global"
    SUPERSEDES = "supersedes"


class RefusalReason(StrEnum):
    """Why a candidate was refused."""

    TOO_MANY = "too_many"
    BAD_TITLE = "bad_title"
    SECRET = "secret"
    INVENTED_QUOTE = "invented_quote"
    UNKNOWN_ID = "unknown_id"
    CORRECTION = "correction"
    DUPLICATE = "duplicate"
    ECHO = "echo"
    FORGOTTEN = "forgotten"


class Refused(Exception):
    """A candidate was not stored."""

    def __init__(self, reason: RefusalReason, lesson: Lesson | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.lesson = lesson  # the one that it repeats


@dataclass(frozen=True)
class Candidate:
    """A possible lesson that a learner has found, with what is needed to decide about it."""

    draft: Draft
    basis: EvidenceKind
    origin: str | None  # the project in which it was learned, also if it is to hold in all
    needs: int = 1  # in how many conversations it must be seen to become active
    says_everywhere: bool = False  # the person said so, which lets a global lesson be active
    remedy: str | None = None  # what it tells the agent to do, if that is not its title
    same_as: Lesson | None = None
    supersedes: Sequence[Lesson] = ()
    is_sure: bool = True  # whether the learner is sure about `supersedes`
    is_reread: bool = False  # this learner has read these conversations before

    @property
    def conversations(self) -> list[str]:
        return [source.id for source in self.draft.sources if source.type == CONVERSATION]

    @property
    def at(self) -> float:
        return max((source.stated_at for source in self.draft.sources), default=0.0)


def is_rough(lesson: Lesson) -> bool:
    """Whether a lesson was worded mechanically, so that a better-worded one with the same point may replace it."""
    content = lesson.content
    is_guess = content.method == BY_RULES and lesson.status == "proposed"
    return not content.touched and (is_guess or (content.method == BY_RECURRENCE and lesson.status != "rejected"))


def _is_the_persons_rule(lesson: Lesson) -> bool:
    content = lesson.content
    return lesson.is_live and (content.touched or (content.method == BY_RULES and not triggers_of(lesson)))


class CandidateService:
    def __init__(self, store: Store) -> None:
        self._store = store

    def offer(self, candidate: Candidate) -> Learned:
        """Store a candidate. Raises `Refused` if it is an echo or a duplicate, which its learner may want to report."""
        sources = tuple(dated(source, self._store.clock()) for source in candidate.draft.sources)
        draft = scoped(
            self._store.machine,
            self._store.reading,
            structs.replace(candidate.draft, sources=sources),
            candidate.basis,
            candidate.remedy,
        )
        candidate = replace(candidate, draft=self._limited_like_same_title(draft))
        with self._store.locality.learning_in(candidate.origin):
            if candidate.supersedes:
                return self._supersede(candidate)
            existing = candidate.same_as or self._existing(candidate.draft)
            learned = self._see_again(candidate, self._survivor(existing.id)) if existing else self._add(candidate)
            if learned.outcome is not Outcome.FORGOTTEN and candidate.basis <= EvidenceKind.COMMAND:
                self._settle_contradictions(candidate, self._survivor(learned.id))
            return learned

    def withdraw(self, lesson: Lesson) -> None:
        """Reject a lesson that the person has not touched. It comes back if the person states it again."""
        if not lesson.content.touched and lesson.content.state != "rejected":
            self._store.editor.set_state(lesson.id, "rejected")

    def echoed(self, conversations: Iterable[str], title: str, existing: Lesson | None = None) -> Lesson | None:
        """The lesson that one of these conversations was given and that `title` only repeats.

        `existing` is an existing lesson that is already known to say the same.
        """
        store, given = self._store, {Action.INJECT, Action.RETRIEVE}
        for conversation in conversations:
            if existing and store.usage.actions_in(existing.survivor, conversation) & given:
                return existing
            for lesson in store.lessons.many(store.deliveries.given(conversation)):
                if comparison.covers(f"{lesson.title} {lesson.body}", title) and not contradicts(title, lesson.title):
                    return lesson
        return None

    def _limited_like_same_title(self, draft: Draft) -> Draft:
        """If the draft's title exists only with other scopes, limit it to where it was learned."""
        alike = [] if any(draft.only) else self._store.lessons.titled(draft.project, draft.title)
        if not alike or any(is_about(self._store.machine, each, draft) for each in alike):
            return draft
        parts = zip(alike[0].only, place_of(self._store.machine, draft), strict=True)
        return draft.limited_to(Only(*(here if theirs else "" for theirs, here in parts)))

    def _existing(self, draft: Draft) -> Lesson | None:
        """The existing lesson that the draft repeats, if any."""
        return next((each for each in self._alike(draft) if is_about(self._store.machine, each, draft)), None)

    def _alike(self, draft: Draft) -> Iterator[Lesson]:
        lessons = self._store.lessons
        yield from lessons.titled(draft.project, draft.title)
        yield from lessons.titled(None, draft.title)
        for signature in {trigger.signature for trigger in draft.triggers if draft.project} - {""}:
            yield from lessons.triggered_by(draft.project or "", signature)
        yield from filter(None, [self._reworded(draft)])

    def _reworded(self, draft: Draft) -> Lesson | None:
        """The lesson that began as this draft, if it still makes the same point and still holds in that project."""
        existing = self._store.naming.reworded(draft.project, draft.title, draft.body)
        is_alike = existing and compare(draft.title, existing.title) in (Relation.SAME, Relation.RELATED)
        return existing if existing and is_alike and existing.project in (None, draft.project) else None

    def _add(self, candidate: Candidate, supersedes: Sequence[str] = ()) -> Learned:
        draft = self._with_state(candidate, len(set(candidate.conversations)))
        duplicates = self._duplicates(candidate)
        improves = draft.state == "active" and draft.method != BY_RECURRENCE and all(map(is_rough, duplicates))
        if duplicates and not improves:
            return self._see_again(candidate, duplicates[0])
        self._refuse_echo(candidate)
        learned = self._store.upserter.learn(draft, supersedes=supersedes)
        for duplicate in duplicates if learned.outcome is Outcome.NEW else ():
            self._absorb(duplicate, learned.id)
        return learned

    def reword(self, candidate: Candidate, rough: Sequence[Lesson]) -> Learned:
        """Store the candidate and merge the `rough` lessons into it, so that their evidence counts for it."""
        with self._store.locality.learning_in(candidate.origin):
            learned = self.offer(candidate)
            better = None if learned.outcome is Outcome.FORGOTTEN else self._survivor(learned.id)
            for old in self._store.lessons.many(lesson.id for lesson in rough):
                if better and better.is_live and old.survivor == old.id != better.id:
                    self._absorb(old, better.id)
            return learned

    def _absorb(self, rough: Lesson, better: str) -> None:
        self._store.editor.merge(rough.id, better)
        if rough.is_live:
            with self._store.locality.learning_in(rough.project, is_local=rough.is_local):
                self._store.editor.add_evidence(self._store.lessons.find(better), (), rough.content.triggers)

    def _see_again(self, candidate: Candidate, existing: Lesson) -> Learned:
        """Count the candidate as a repeat of `existing`, and activate that lesson if the evidence now suffices."""
        store, draft = self._store, candidate.draft
        # A model that rereads a conversation may match other lessons, but the conversation happened only once.
        if candidate.is_reread:
            raise Refused(RefusalReason.DUPLICATE, existing)
        self._refuse_echo(candidate, existing)
        # A trigger's replacement command is advice too, so a candidate that needs review adds no triggers.
        triggers = () if draft.triggers and self.hold(candidate) else draft.triggers
        learned = store.upserter.learn(structs.replace(draft, state="proposed", triggers=triggers), same_as=existing.id)
        if learned.outcome is Outcome.FORGOTTEN or existing.is_live:
            return learned
        # Judge the existing lesson's text, not the candidate's, since that is what would become active.
        as_existing = structs.replace(
            draft, title=existing.title, body=existing.body, project=existing.project, triggers=()
        )
        failures = [each for each in existing.content.triggers if each.signature]
        remedy = " ; ".join(each.replacement for each in failures) if failures else None
        earned = self._with_state(
            replace(candidate, draft=as_existing, remedy=remedy), store.lessons.conversation_count(existing.id)
        )
        # The person's own words lift any hold. Other evidence lifts only a hold for weak or untrusted evidence.
        is_stated = draft.method == BY_RULES and candidate.basis is EvidenceKind.PERSON and candidate.needs == 1
        is_confirmed = existing.content.hold == HoldReason.UNTRUSTED and candidate.basis <= EvidenceKind.COMMAND
        is_open = is_stated or is_confirmed or existing.content.hold in ("", HoldReason.WEAK)
        if earned.state == "active" and (is_open or existing.content.state == "active"):
            self._activate(existing, earned, learned, is_stated)
        return learned

    def _activate(self, existing: Lesson, draft: Draft, learned: Learned, is_stated: bool) -> None:
        content, editor = existing.content, self._store.editor
        if content.state == "rejected" and is_stated and not content.touched:
            editor.set_state(existing.id, "active")
        elif content.state == "proposed":
            self._store.upserter.learn(draft, same_as=existing.id)
        now = self._store.clock()
        at = max((source.stated_at for source in draft.sources), default=now)
        if (
            existing.status == "superseded"
            and is_after_supersession(existing, at, now)
            and (is_stated or learned.outcome is Outcome.REOCCURRED)
        ):
            editor.reinstate(existing.id)

    def _supersede(self, candidate: Candidate) -> Learned:
        self._refuse_echo(candidate)
        draft = self._with_state(candidate, len(set(candidate.conversations)))
        old = [lesson.id for lesson in candidate.supersedes]
        duplicates, titled = self._duplicates(candidate), self._existing(draft)
        is_settled = any(
            duplicate.id in old or not set(old).isdisjoint(duplicate.content.supersedes) for duplicate in duplicates
        )
        if (is_settled and draft.method == BY_MODEL) or (candidate.is_reread and (duplicates or titled)):
            raise Refused(RefusalReason.DUPLICATE, next(iter(duplicates), titled))
        if draft.state == "proposed":
            return self._store.upserter.learn(draft, supersedes=old)
        if duplicate := next(
            (each for each in duplicates if each.id not in old and (each.is_live or each.superseded_by in old)), None
        ):
            # Another learner has the correction but could not tell what it corrects, or the person has gone back to it.
            at = candidate.at or self._store.clock()
            for lesson in candidate.supersedes:
                if (duplicate.is_live or is_after_supersession(duplicate, at, self._store.clock())) and last_stated(
                    lesson
                ) <= at:
                    self._store.editor.supersede(lesson.id, duplicate.id, at=at)
            return Learned(duplicate.id, Outcome.KNOWN)
        same = titled.id if titled and titled.is_live and titled.id not in old else None
        return self._store.upserter.learn(draft, supersedes=old, same_as=same)

    def _with_state(self, candidate: Candidate, conversations: int) -> Draft:
        hold = self.hold(candidate) or (HoldReason.WEAK if max(conversations, 1) < candidate.needs else None)
        return structs.replace(candidate.draft, state="proposed", hold=hold.value) if hold else candidate.draft

    def hold(self, candidate: Candidate) -> HoldReason | None:
        """Why the candidate must wait for the person's review however often it is seen, or None."""
        draft = candidate.draft
        if is_unsafe(f"{draft.title}\n{draft.body}"):
            return HoldReason.UNSAFE
        # One project's correction cannot retire what holds in all of them.
        is_protected = any(
            old.content.touched
            or (old.project, old.only) != (draft.project, draft.only)
            or are_from_different_packages(old.content.sources, draft.sources)
            for old in candidate.supersedes
        )
        if is_protected or not candidate.is_sure:
            return HoldReason.SUPERSEDES
        if draft.project is None and not candidate.says_everywhere:
            return HoldReason.GLOBAL
        if candidate.basis is EvidenceKind.OUTPUT:
            return HoldReason.UNTRUSTED
        remedy = draft.title if candidate.remedy is None else candidate.remedy
        rules = (
            []
            if candidate.basis is EvidenceKind.PERSON
            else filter(_is_the_persons_rule, self._near(remedy, draft.project))
        )
        is_broken = any(
            comparison.violates(remedy, rule.title) and is_about(self._store.machine, rule, draft) for rule in rules
        )
        return HoldReason.BREAKS_RULE if is_broken else None

    def _refuse_echo(self, candidate: Candidate, existing: Lesson | None = None) -> None:
        """Raise if the agent only repeated a lesson that it was given.

        The person's words and real failures never do.
        """
        if candidate.basis is EvidenceKind.PERSON or candidate.draft.method == BY_RECURRENCE:
            return
        echoes = [self.echoed([each], candidate.draft.title, existing) for each in candidate.conversations]
        if echoes and all(echoes) and not (echoes[0] and echoes[0] in candidate.supersedes):
            raise Refused(RefusalReason.ECHO, echoes[0])

    def _duplicates(self, candidate: Candidate) -> list[Lesson]:
        """The lessons from the candidate's own conversations that say the same in other words."""
        taught = self._store.lessons.taught_by(candidate.conversations)
        found = dict.fromkeys(lesson.survivor for lesson in taught if _is_duplicate(candidate, lesson))
        return [each for each in self._store.lessons.many(found) if each.status != "rejected" or each.content.touched]

    def _settle_contradictions(self, candidate: Candidate, lesson: Lesson) -> None:
        """Let the later of two contradicting learned lessons supersede the other. Other conflicts go to review."""
        store = self._store
        if lesson.content.state != "active" or lesson.content.touched or candidate.draft.method != BY_RULES:
            return
        store.reading.note_statement(lesson.id, candidate.at)
        stated = self._last_stated(lesson)
        for rival in self._near(lesson.title, lesson.project):
            is_rival = (
                rival.id != lesson.id
                and (rival.project, rival.only) == (lesson.project, lesson.only)
                and contradicts(rival.title, lesson.title)
            )
            if not (is_rival and (rival.is_live or rival.status == "archived")):
                continue
            is_apart = are_from_different_packages(rival.content.sources, lesson.content.sources)
            if is_apart or rival.content.touched or rival.content.method not in _LEARNERS:
                store.suggestions.add(Suggestion(rival.id, lesson.id, "contradiction"))
            elif (rival_stated := self._last_stated(rival)) <= stated:
                store.editor.supersede(rival.id, lesson.id, at=stated)
            else:
                store.editor.supersede(lesson.id, rival.id, at=rival_stated)

    def _last_stated(self, lesson: Lesson) -> float:
        return max(self._store.reading.last_stated(lesson.id), last_stated(lesson))

    def _near(self, title: str, project: str | None) -> list[Lesson]:
        return self._store.lessons.many(
            self._store.text.in_project(comparison.search_words(title), project, NEIGHBOURS)
        )

    def _survivor(self, lesson: str) -> Lesson:
        return self._store.lessons.find(self._store.lessons.find(lesson).survivor)


def _is_duplicate(candidate: Candidate, lesson: Lesson) -> bool:
    draft = candidate.draft
    # These two learners always word a lesson the same way, so a different title is a different lesson.
    if {draft.method, lesson.content.method} <= {BY_RULES, BY_RECURRENCE} and bool(draft.triggers) == bool(
        triggers_of(lesson)
    ):
        return False
    relation = compare(draft.title, lesson.title)
    if relation is Relation.SAME:
        return True
    # One sentence can hold two lessons, but a second reading of it finds no third.
    if draft.method == lesson.content.method and not candidate.is_reread:
        return False
    quotes = {source.id: source.quote for source in lesson.content.sources}
    if not any(comparison.is_same_passage(each.quote, quotes.get(each.id, "")) for each in draft.sources):
        return False
    is_on_its_subject = not comparison.stems(draft.title).isdisjoint(comparison.stems(lesson.title))
    return candidate.is_reread or (is_on_its_subject and relation is not Relation.CONTRADICTS)
