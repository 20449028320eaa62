"""Learn from a labelled folder of transcripts into a scratch store, print every lesson, and score them.

    python -m tests.benchmarks.learning FOLDER [--model]

With --model, the one in reflectd's settings (REFLECT_CONFIG names another file) reads the episodes too. The daily caps
apply to this run by itself.

FOLDER holds transcripts and a LABELS.json: {"files": {PATH: {"lessons": [{"tier", "title", "quote"}]}}}.
A label counts as found if a lesson's quotes or body overlap its quote. Whether a lesson without a label is worth
keeping is for the reader of the output to say.
"""

import argparse
import asyncio
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths
from reflectd.config.settings import Settings
from reflectd.daemon.extraction.batch_call import KnownLessons
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.extraction.job import ExtractionRequest, Extractor
from reflectd.daemon.ingest.pipeline import IngestPipeline
from reflectd.daemon.llm.factory import BackendFactory
from reflectd.store.log.identity import Identity
from reflectd.store.store import Store
from tests.support.matching import rig
from tests.support.scoring import compare, labels_of


async def learn(paths, settings, home):
    """The lessons, and the account of the model's run if there is a model."""
    result = None
    with closing(Store.open(None, Identity())) as store:
        async with rig(store, home) as matching:
            pipeline = IngestPipeline(store, settings, {"HOME": str(home)}, matching.matcher.cosines)
            if failures := (await pipeline.run(paths)).failures:
                raise ReflectdError(failures[0])
            if settings.model.url or settings.model.agent:
                model = BackendFactory(store, settings, matching.services.paths, os.environ).model(settings.model)
                known, eligibility = KnownLessons(store, matching.matcher), Eligibility(store, settings, home)
                result = await Extractor(store, settings, model, known, eligibility).run(
                    ExtractionRequest(on_command=True)
                )
        return store.lessons.many(store.lessons.ids(("active", "core", "proposed"))), result


def configured_model():
    settings = load_settings(Paths.from_environment()).settings
    if not (settings.model.url or settings.model.agent):
        raise ReflectdError("No model is set. `reflectd setup model` chooses one.")
    return Settings(replace(settings.core, max_sessions_per_run=0), model=settings.model)


def score(folder, settings):
    labels = labels_of(folder)
    with tempfile.TemporaryDirectory() as home:
        lessons, result = asyncio.run(learn([folder / name for name in labels], settings, Path(home)))
    totals = compare(lessons, [label for each in labels.values() for label in each], print)
    print()
    for state in ("active", "proposed"):
        print(f"{state}: {totals[state]}, of which {totals[f'{state} labelled']} match a label")
    print(f"keep labels found: {totals['keep found']} of {totals['keep']}")
    if result:
        summary = result.summary
        print(f"{summary['calls']} calls, {summary['tokens']:,} tokens, refused: {summary['refused'] or 'none'}")
        if summary["waiting"]:
            causes = " ".join(result.failures) or "The daily caps were reached."
            raise ReflectdError(f"The score is incomplete: {summary['waiting']} conversations were not read. {causes}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="store_true", help="score the configured model, which spends tokens")
    arguments = parser.parse_args()
    if not (arguments.folder / "LABELS.json").is_file():
        parser.error(f"{arguments.folder} has no LABELS.json")
    try:
        score(arguments.folder, configured_model() if arguments.model else Settings())
    except ReflectdError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
