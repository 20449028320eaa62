"""Learning from hook events while a conversation is still running.

A clear standing instruction is learned as soon as it is typed. After a weaker cue, or a workaround for a failure, the
conversation's own agent is asked to add a lesson. Recent prompts and commands are kept, in memory only, to check that
agent's quotes.
"""

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from reflectd.config.scope_words import described
from reflectd.config.settings import Settings
from reflectd.daemon.history.conversation import Turn
from reflectd.daemon.history.episode import CommandRun, EpisodeEntry, elide_middle
from reflectd.daemon.hosts.events import HookContext, Reply
from reflectd.daemon.hosts.registry import ADAPTERS
from reflectd.daemon.lessons.candidates import CandidateService
from reflectd.daemon.lessons.delivery import DeliveryService
from reflectd.daemon.lessons.evidence import ConversationRecord, EvidenceKind
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.rendering import escape_tags, remark
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.daemon.recurrence.learner import rule_candidate
from reflectd.daemon.recurrence.scripts import ScriptDetector
from reflectd.daemon.rules.command_fixes import FailedAttempt, RetryFinder
from reflectd.daemon.rules.cues import cue_strength
from reflectd.daemon.rules.instructions import Rule, instructions
from reflectd.daemon.rules.sentences import person_entries
from reflectd.daemon.text.failures import Cause
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Outcome
from reflectd.store.local.deliveries import Route
from reflectd.store.model.drafts import Source
from reflectd.store.redaction import redact
from reflectd.store.store import Store

MAX_CONVERSATIONS = 64
MAX_PROMPT_ENTRIES = 60
MAX_COMMANDS = 60
MAX_PROMPT_CHARS = 20_000
COMMAND_CHARS = 1_000
OUTPUT_CHARS = 3_000
# By cue strength (none, weak, strong): the number of asks in a conversation after which such a cue is ignored.
ASKS_BY_CUE = (0, 2, 6)

# Retrying cannot fix these causes, so whatever works next is the workaround.
_BLOCKING_CAUSES = (Cause.MISSING_PROGRAM, Cause.BAD_OPTION, Cause.BLOCKED)

_ASK_ON_CUE = (
    "If this prompt corrects you or states a preference that will hold in later conversations too, "
    "call add_lesson once, with the person's exact words as `quote`; if it is only about this task, do nothing."
)
_ASK_ON_RETRY = (
    "You have got round a failed command: if it would fail the same way in later conversations, "
    "call add_lesson once, with the command that worked as `quote`."
)


class CheckedEvidence(NamedTuple):
    """The checked evidence for a lesson that an agent adds."""

    basis: EvidenceKind
    quote: str = ""
    host: str = ""


@dataclass
class _ConversationState:
    """What is remembered about one running conversation."""

    host: str
    root: str
    retries: RetryFinder
    project: str | None = None
    said: deque[EpisodeEntry] = field(default_factory=lambda: deque(maxlen=MAX_PROMPT_ENTRIES))
    ran: deque[EpisodeEntry] = field(default_factory=lambda: deque(maxlen=MAX_COMMANDS))
    prompt: str = ""
    blocker: str = ""  # the signature of the last failure, if no retry can fix it
    asks: int = 0
    asked_about: set[str] = field(default_factory=set)


class LiveLearner:
    def __init__(self, store: Store, lookup: ProjectLookup, settings: Settings) -> None:
        self._store = store
        self._lookup = lookup
        self._settings = settings
        self._candidates = CandidateService(store)
        self._states: OrderedDict[str, _ConversationState] = OrderedDict()

    async def drop_records(self) -> None:
        """Drop all remembered prompts and commands. They may hold the evidence of a lesson that was just forgotten."""
        self._states.clear()

    async def prompt(self, context: HookContext, words: str) -> Reply:
        """Learn the standing instructions in a prompt or, on a weaker cue, ask the agent to."""
        state, text = await self._state_of(context), redact(words[:MAX_PROMPT_CHARS])
        if not state or context.is_subagent or text == state.prompt:
            return Reply()
        state.prompt, rules = text, instructions(text)
        if ScriptDetector(self._store, self._candidates).is_known(text, rules):
            return Reply()
        state.said += person_entries(text)
        plain = [rule for rule in rules if not rule.is_weak]
        may_ask = self._may_ask(state, cue_strength(text))
        if not (plain or may_ask):
            return Reply()
        if plain:
            place = await self._lookup.workplace(context.directory, context.project, context.remote, register=True)
            return self._learn(plain, context, place)
        state.asks += 1
        return Reply(remark(_ASK_ON_CUE))

    async def command(self, context: HookContext, turn: Turn) -> str:
        """Observe a finished command. Returns a request to add a lesson if it worked around a failure, or else ""."""
        if not (state := await self._state_of(context)):
            return ""
        step = state.retries.observe(turn)
        # Recorded as failed whatever its result, since only the entry of a failure keeps the output.
        state.ran.append(
            CommandRun(
                elide_middle(turn.redacted_text, COMMAND_CHARS), True, elide_middle(turn.redacted_output, OUTPUT_CHARS)
            ).entry
        )
        if step.failed:
            state.blocker = step.failed.failure.signature if step.failed.failure.cause in _BLOCKING_CAUSES else ""
            return ""
        worked_around = {attempt.failure.signature for attempt in step.resolved if _has_workaround(attempt)}
        signatures, state.blocker = {*worked_around, state.blocker} - {"", *state.asked_about}, ""
        if not (signatures and self._may_ask(state, 2)):
            return ""
        state.asked_about |= signatures
        project = state.project
        if project and any(self._store.lessons.triggered_by(project, signature) for signature in signatures):
            return ""
        state.asks += 1
        return remark(_ASK_ON_RETRY)

    def check_evidence(self, conversation: str, title: str, body: str, quote: str) -> CheckedEvidence:
        """Check an agent's quote. Without one, the lesson is the agent's own word, unless it came from tool output."""
        state = self._states.get(conversation)
        record, host = (
            (ConversationRecord([*state.said, *state.ran]), state.host) if state else (ConversationRecord([]), "")
        )
        if not quote.strip():
            return CheckedEvidence(
                EvidenceKind.OUTPUT if record.is_copied_from_output(title, body) else EvidenceKind.AGENT, host=host
            )
        if evidence := record.find(redact(quote)):
            return CheckedEvidence(record.basis_of(title, body, evidence), evidence.quote, host)
        return CheckedEvidence(EvidenceKind.OUTPUT, host=host)

    def _learn(self, rules: list[Rule], context: HookContext, place: Workplace) -> Reply:
        store, told = self._store, []
        with store.database.bookkeeping():
            for rule in rules:
                source = Source(
                    CONVERSATION, context.conversation, at=store.clock(), host=context.host, path=place.path
                )
                learned = self._candidates.offer(rule_candidate(rule, place.project, source))
                if lesson := store.lessons.get(learned.id):
                    if learned.outcome is Outcome.REOCCURRED:
                        store.stops.note_recurrence(context.conversation, lesson.id)
                    DeliveryService(store).record(Route.LEARNED, context.conversation, place, [lesson.id])
                    told.append(self._announcement(lesson, learned.outcome is Outcome.NEW))
        message = "\n".join(filter(None, told))
        is_shown = ADAPTERS[context.host].shows_messages
        then = "The person has been told." if is_shown else "Pass this on to the person in one line."
        return Reply(remark(f"{escape_tags(message)}\n{then}"), message) if message else Reply()

    def _announcement(self, lesson: Lesson, is_new: bool) -> str:
        """Tell the person what became of a rule, and how to undo that."""
        name, title = lesson.id[:8], f"“{lesson.title}”"
        if lesson.status == "proposed":
            return f"reflectd holds {title} for your review: `reflectd review accept {name}` keeps it."
        if not lesson.is_live:
            return f"reflectd has {title} as {lesson.status}: `reflectd restore {name}` brings it back."
        replaced = self._store.lessons.superseded_by(lesson.id) if is_new else []
        undo = " && ".join([f"reflectd review reject {name}", *(f"reflectd restore {old.id[:8]}" for old in replaced)])
        instead = "".join(f", in place of “{old.title}”" for old in replaced)
        where = (
            "" if lesson.project else " for all projects of this machine" if lesson.is_local else " for all projects"
        )
        where += f" ({limits})" if (limits := described(*lesson.only)) else ""
        return f"reflectd {'learned' if is_new else 'knows'} {title}{where}{instead}. To undo: `{undo}`"

    def _may_ask(self, state: _ConversationState, strength: int) -> bool:
        return self._settings.learning.ask_agent and state.asks < ASKS_BY_CUE[strength]

    async def _state_of(self, context: HookContext) -> _ConversationState | None:
        """The conversation's state, or None in an excluded project. It starts afresh in each checkout."""
        place = await self._lookup.workplace(context.directory, context.project, context.remote)
        state = self._states.pop(context.conversation, None)
        if place.is_excluded:
            return None
        if state is None or state.root != place.root:
            state = _ConversationState(
                context.host, place.root, RetryFinder(context.directory), asks=state.asks if state else 0
            )
        state.project, self._states[context.conversation] = place.project, state
        if len(self._states) > MAX_CONVERSATIONS:
            self._states.popitem(last=False)
        return state


def _has_workaround(attempt: FailedAttempt) -> bool:
    retry = attempt.retry
    return retry is not None and bool(retry.cure or (retry.command and attempt.failure.is_notable))
