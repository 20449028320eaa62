"""How much of an episode a model is shown."""

from collections.abc import Iterable, Iterator

from reflectd.config.settings import Depth
from reflectd.daemon.history.episode import EpisodeEntry, Ran, Speaker, ends
from reflectd.daemon.text.failures import Cause, diagnose

PERSON_CHARS = 450
MIN_PERSON_BYTES = 8  # "yes", "go on"
COMMAND_CHARS = 130
SUCCESSES = 2  # after a failure
FAULTS_IN_CODE = 1  # kept for each episode: most are work in progress, but a check that always fails is a lesson


def at_depth(entries: Iterable[EpisodeEntry], depth: Depth) -> list[EpisodeEntry]:
    """The entries to show for the `model.depth` setting."""
    return list(entries if depth == "full" else dict.fromkeys(_brief(entries)))


def _brief(entries: Iterable[EpisodeEntry]) -> Iterator[EpisodeEntry]:
    """The person's words, and each distinct failure with what worked next."""
    seen: set[str] = set()
    successes, faults = 0, FAULTS_IN_CODE
    for entry in entries:
        if entry.speaker is Speaker.PERSON and len(entry.text.encode()) >= MIN_PERSON_BYTES:
            yield EpisodeEntry(Speaker.PERSON, ends(entry.text, PERSON_CHARS))
        elif (ran := entry.ran) and not ran.has_failed:
            if (successes := successes - 1) >= 0:
                yield Ran(ends(ran.command, COMMAND_CHARS), False).entry
        elif ran and (failure := diagnose(ran.command, ran.output)) and failure.cause is not Cause.ANSWER:
            key = failure.signature if failure.is_notable else failure.call.name
            if key not in seen and (failure.is_notable or (faults := faults - 1) >= 0):
                seen.add(key)
                command = ran.command if len(ran.command) <= COMMAND_CHARS else failure.call.text
                yield Ran(ends(command, COMMAND_CHARS), True, failure.error).entry
                successes = SUCCESSES if failure.is_notable else 0
