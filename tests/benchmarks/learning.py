"""Score the rules and the digests, or a model, against a labelled folder, and print every lesson.

    python -m tests.benchmarks.learning FOLDER [--model]

With --model, the one in reflectd's settings (REFLECT_CONFIG names another file) reads the episodes
alone, without the rules, into a scratch store. The daily caps apply to this run by itself.

FOLDER holds transcripts and a LABELS.json: {"files": {PATH: {"lessons": [{"tier", "title", "quote"}]}}}.
A label counts as found if a lesson's quote or body overlaps its quote. Whether a lesson without a
label is worth keeping is for the reader of the output to say.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from difflib import SequenceMatcher
from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths
from reflectd.config.settings import Settings
from reflectd.daemon.extraction.eligibility import Selection
from reflectd.daemon.extraction.job import ExtractionRequest, Extractor
from reflectd.daemon.extraction.neighbours import Neighbours
from reflectd.daemon.history.conversation import ReadCursor
from reflectd.daemon.hosts.registry import read, survey
from reflectd.daemon.ingest.episodes import digest, speaker_of
from reflectd.daemon.ingest.pipeline import IngestPipeline
from reflectd.daemon.llm.factory import BackendFactory
from reflectd.daemon.rules import extract
from reflectd.store.log.identity import Identity
from reflectd.store.store import Store
from tests.support.matching import rig

# The share of a label's quote that a lesson must hold in one run.
MIN_OVERLAP = 0.6


def turns_of(path):
    return [entry.turn for each in survey(str(path)) or () for entry in read(each, ReadCursor())]


def supports(finding, label):
    quote, evidence = (text.replace("**", "") for text in (label["quote"], f"{finding.quote} {finding.body}"))
    overlap = SequenceMatcher(None, quote, evidence, autojunk=False).find_longest_match()
    return overlap.size >= MIN_OVERLAP * len(quote)


def compare(findings, labels, report):
    totals = Counter()
    for finding in findings:
        tier = next((label["tier"] for label in labels if supports(finding, label)), "no label")
        totals[finding.state] += 1
        totals[f"{finding.state} labelled"] += tier != "no label"
        report(f"  {finding.state} ({tier}): {finding.title}\n      {finding.body}")
    for label in labels:
        is_found = any(supports(finding, label) for finding in findings)
        totals.update({"labels": 1, label["tier"]: 1, f"{label['tier']} found": is_found})
        if label["tier"] == "keep" and not is_found:
            report(f"  missed: {label['title']}")
    return totals


def score_file(path, labels, report):
    turns = turns_of(path)
    started = time.process_time()
    findings, digests = list(extract(turns)), list(digest(turns))
    totals = Counter(seconds=time.process_time() - started, files=1, bytes=path.stat().st_size)
    totals["digest bytes"] = sum(len(each.text.encode()) for each in digests)
    totals.update(compare(findings, labels, report))
    for label in labels:
        is_digested = any(speaker_of(each.text, label["quote"]) for each in digests)
        totals["digested"] += is_digested
        if not is_digested:
            report(f"  not in a digest: {label['quote']}")
    return totals


def labels_of(folder):
    return {name: entry["lessons"] for name, entry in json.loads((folder / "LABELS.json").read_text())["files"].items()}


def score(folder, report=print):
    totals = Counter()
    for name, labels in labels_of(folder).items():
        report(name)
        totals.update(score_file(folder / name, labels, report))
    return totals


async def stored_episodes(path, settings, home):
    """What the daemon keeps of one file, which is all that a model ever sees of it."""
    with closing(Store.open(None, Identity())) as store:
        if failures := (await IngestPipeline(store, settings, {"HOME": str(home)}).run([path])).failures:
            raise ReflectdError(failures[0])
        return [(episode, store.projects.name(episode.project)) for episode in store.episodes.after(0, limit=-1)]


async def score_model(folder, settings, home, report=print):
    """The totals, and the account of the model's run."""
    labels = labels_of(folder)
    settings = Settings(replace(settings.core, max_sessions_per_run=0), model=settings.model)
    with closing(Store.open(None, Identity())) as store:
        for name in labels:
            for each, project in await stored_episodes(folder / name, settings, home):
                store.projects.register(each.project, project)
                store.episodes.add(name, each.host, each.project, each.started_at, each.ended_at, each.text)
        async with rig(store, home) as matching:
            model = BackendFactory(store, settings, matching.services.paths, os.environ).model(settings.model)
            neighbours, selection = Neighbours(store, matching.matcher), Selection(store, settings, home)
            result = await Extractor(store, settings.core, model, neighbours, selection).run(
                ExtractionRequest(on_command=True)
            )
        lessons = store.lessons.many(store.lessons.ids())
    totals = Counter()
    for name in labels:
        report(name)
        findings = [
            SimpleNamespace(title=each.title, body=each.body, state=each.content.state, quote=source.quote)
            for each in lessons
            for source in each.content.sources
            if source.id == name
        ]
        totals.update(compare(findings, labels[name], report))
    return totals, result


def print_totals(totals):
    for state in ("active", "proposed"):
        print(f"{state}: {totals[state]}, of which {totals[f'{state} labelled']} match a label")
    print(f"keep labels found: {totals['keep found']} of {totals['keep']}")


def print_rules(folder):
    totals = score(folder)
    print(f"\n{totals['files']} files, {totals['bytes']:,} bytes, {totals['seconds']:.2f} s of CPU")
    print_totals(totals)
    print(f"quotes in a digest: {totals['digested']} of {totals['labels']}")
    print(f"digests: {totals['digest bytes'] / max(totals['bytes'], 1):.1%} of the bytes")


def print_model(folder):
    settings = load_settings(Paths.from_environment()).settings
    if not (settings.model.url or settings.model.agent):
        raise ReflectdError("No model is set. `reflectd setup model` chooses one.")
    with tempfile.TemporaryDirectory() as home:
        totals, result = asyncio.run(score_model(folder, settings, Path(home)))
    summary = result.summary
    print(f"\n{summary['episodes']} episodes, {summary['tokens']:,} tokens, refused: {summary['refused'] or 'none'}")
    print_totals(totals)
    if summary["waiting"]:
        causes = " ".join(result.failures) or "The daily caps were reached."
        raise ReflectdError(f"The score is incomplete: {summary['waiting']} files were not read to the end. {causes}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="store_true", help="score the configured model, which spends tokens")
    arguments = parser.parse_args()
    if not (arguments.folder / "LABELS.json").is_file():
        parser.error(f"{arguments.folder} has no LABELS.json")
    try:
        (print_model if arguments.model else print_rules)(arguments.folder)
    except ReflectdError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
