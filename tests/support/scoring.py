"""Comparing what was learned from a folder of transcripts with its LABELS.json."""

import json
from collections import Counter
from difflib import SequenceMatcher

# The share of a label's quote that a lesson must hold in one run.
MIN_OVERLAP = 0.6


def labels_of(folder):
    return {name: entry["lessons"] for name, entry in json.loads((folder / "LABELS.json").read_text())["files"].items()}


def supports(lesson, label):
    evidence = " ".join([*(source.quote for source in lesson.content.sources), lesson.body])
    quote, evidence = (text.replace("**", "") for text in (label["quote"], evidence))
    return SequenceMatcher(None, quote, evidence, autojunk=False).find_longest_match().size >= MIN_OVERLAP * len(quote)


def compare(lessons, labels, report):
    totals = Counter()
    for lesson in lessons:
        state = lesson.content.state
        tier = next((label["tier"] for label in labels if supports(lesson, label)), "no label")
        totals.update({state: 1, f"{state} labelled": tier != "no label"})
        report(f"{state} ({tier}): {lesson.title}\n    {lesson.body}")
    for label in (each for each in labels if each["tier"] == "keep"):
        is_found = any(supports(lesson, label) for lesson in lessons)
        totals.update({"keep": 1, "keep found": is_found})
        if not is_found:
            report(f"missed: {label['title']}")
    return totals
