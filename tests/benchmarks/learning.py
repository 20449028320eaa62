"""Score the rules and the digests against a labelled folder, and print every lesson.

    python -m tests.benchmarks.learning FOLDER

FOLDER holds transcripts and a LABELS.json: {"files": {PATH: {"lessons": [{"tier", "title", "quote"}]}}}.
A label counts as found if a lesson's quote or body overlaps its quote. Whether a lesson without a
label is worth keeping is for the reader of the output to say.
"""

import argparse
import json
import time
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path

from reflectd.daemon.learning.episodes import digest, speaker_of
from reflectd.daemon.learning.rules import extract
from reflectd.daemon.sources.conversation import Bookmark
from reflectd.daemon.sources.readers import read, survey

# The share of a label's quote that a lesson must hold in one run.
MIN_OVERLAP = 0.6


def turns_of(path):
    return [entry.turn for each in survey(str(path)) or () for entry in read(each, Bookmark())]


def supports(finding, label):
    quote, evidence = (text.replace("**", "") for text in (label["quote"], f"{finding.quote} {finding.body}"))
    overlap = SequenceMatcher(None, quote, evidence, autojunk=False).find_longest_match()
    return overlap.size >= MIN_OVERLAP * len(quote)


def score_file(path, labels, report):
    turns = turns_of(path)
    started = time.process_time()
    findings, digests = list(extract(turns)), list(digest(turns))
    totals = Counter(seconds=time.process_time() - started, files=1, bytes=path.stat().st_size)
    totals["digest bytes"] = sum(len(each.text.encode()) for each in digests)
    for finding in findings:
        tier = next((label["tier"] for label in labels if supports(finding, label)), "no label")
        totals[finding.state] += 1
        totals[f"{finding.state} labelled"] += tier != "no label"
        report(f"  {finding.state} ({tier}): {finding.title}\n      {finding.body}")
    for label in labels:
        is_found = any(supports(finding, label) for finding in findings)
        is_digested = any(speaker_of(each.text, label["quote"]) for each in digests)
        totals.update({"labels": 1, "digested": is_digested, label["tier"]: 1})
        totals[f"{label['tier']} found"] += is_found
        if label["tier"] == "keep" and not is_found:
            report(f"  missed: {label['title']}")
        if not is_digested:
            report(f"  not in a digest: {label['quote']}")
    return totals


def score(folder, report=print):
    totals = Counter()
    for name, entry in json.loads((folder / "LABELS.json").read_text())["files"].items():
        report(name)
        totals.update(score_file(folder / name, entry["lessons"], report))
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (folder / "LABELS.json").is_file():
        parser.error(f"{folder} has no LABELS.json")
    totals = score(folder)
    print(f"\n{totals['files']} files, {totals['bytes']:,} bytes, {totals['seconds']:.2f} s of CPU")
    for state in ("active", "proposed"):
        print(f"{state}: {totals[state]}, of which {totals[f'{state} labelled']} match a label")
    print(f"keep labels found: {totals['keep found']} of {totals['keep']}")
    print(f"quotes in a digest: {totals['digested']} of {totals['labels']}")
    print(f"digests: {totals['digest bytes'] / max(totals['bytes'], 1):.1%} of the bytes")


if __name__ == "__main__":
    main()
