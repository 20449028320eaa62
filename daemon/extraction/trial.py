"""Trying a model before it is chosen."""

from contextlib import suppress

from reflectd.daemon.extraction import prompts, validation
from reflectd.daemon.extraction.schema import MAX_PER_ANSWER, Candidates
from reflectd.daemon.llm.client import LlmClient


async def try_model(model: LlmClient) -> list[str]:
    """The titles that it learns from a bundled sample, and that pass the checks. Nothing is stored."""
    text = prompts.known(()) + prompts.episode(prompts.SAMPLE, project="sample")
    answer = await model.ask(prompts.LESSONS, text, Candidates, now=True)
    titles = []
    for candidate in answer.value.lessons[:MAX_PER_ANSWER]:
        with suppress(validation.Refused):
            validation.evidence(prompts.SAMPLE, candidate.quote)
            titles.append(validation.wording(candidate.title, candidate.body).title)
    return list(dict.fromkeys(titles))
