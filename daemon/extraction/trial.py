"""Trying a model before it is chosen."""

from contextlib import suppress

from reflectd.daemon.extraction import prompts, validation
from reflectd.daemon.extraction.batches import Excerpt
from reflectd.daemon.extraction.schema import MAX_PER_CONVERSATION, Candidates
from reflectd.daemon.history.episode import parse
from reflectd.daemon.lessons.candidates import Refused
from reflectd.daemon.llm.client import LlmClient
from reflectd.store.local.episodes import Episode


async def try_model(model: LlmClient) -> list[str]:
    """The titles that the model learns from a bundled sample, and that pass the checks. Nothing is stored."""
    sample = Excerpt(Episode(0, "", "", None, 0, 0, prompts.SAMPLE), parse(prompts.SAMPLE), len(prompts.SAMPLE))
    text = prompts.known(()) + prompts.conversations([sample], "sample")
    answer = await model.ask(prompts.LESSONS, text, Candidates, now=True)
    titles = []
    for candidate in answer.value.lessons[:MAX_PER_CONVERSATION]:
        with suppress(Refused):
            if sample.record.find(candidate.quote):
                titles.append(validation.wording(candidate.title, candidate.body).title)
    return list(dict.fromkeys(titles))
