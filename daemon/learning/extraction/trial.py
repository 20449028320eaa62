"""Trying a model before it is chosen."""

from contextlib import suppress

from reflectd.daemon.learning.extraction import checks, prompts
from reflectd.daemon.learning.extraction.answers import MAX_PER_ANSWER, Candidates
from reflectd.daemon.models.model import Model


async def try_model(model: Model) -> list[str]:
    """The titles that it learns from a bundled sample, and that pass the checks. Nothing is stored."""
    text = prompts.known(()) + prompts.episode(prompts.SAMPLE, project="sample")
    answer = await model.ask(prompts.LESSONS, text, Candidates, now=True)
    titles = []
    for candidate in answer.value.lessons[:MAX_PER_ANSWER]:
        with suppress(checks.Refused):
            checks.evidence(prompts.SAMPLE, candidate.quote)
            titles.append(checks.wording(candidate.title, candidate.body).title)
    return list(dict.fromkeys(titles))
