"""Score the matcher on the prompts of real conversations.

    python -m tests.benchmarks.real_prompts RECALL HISTORIES [--model DIR] [--keep DIR]

RECALL holds corpus.jsonl, as for `tests.benchmarks.recall`: lessons that have nothing to do with the conversations.
HISTORIES holds, for each project, NAME.tar.xz of transcripts and NAME.labels.json:
{"lessons": [{"title", "seen": [{"conversation", "at", "event"}]}]}. A label's title stands in for its lesson.

  stray   the share of distinct prompts that draw any lesson of the corpus, with no others in the store
  alone   hit@3 for the prompts in which a label came up, with only the project's labels in the store
  mixed   the same, with the corpus and the other projects' labels in the store too

Parameters were chosen on the first half of the projects, in alphabetical order.
"""

import argparse
import asyncio
import hashlib
import json
import statistics
import tarfile
import tempfile
import time
from collections import defaultdict
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

from reflectd.config.embedding import model_directory
from reflectd.config.paths import Paths
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import ReadCursor, Role
from reflectd.daemon.hosts import registry
from reflectd.store.log.identity import Identity
from reflectd.store.model.drafts import Draft
from reflectd.store.store import Store
from tests.benchmarks.recall import folder_set
from tests.support.matching import rig

SAME_MOMENT_S = 0.01
MEASURES = ("stray", "alone", "mixed")


@dataclass(frozen=True)
class History:
    name: str
    titles: list[str]
    prompts: dict[str, set[str]]  # with the titles of the labels that came up in each

    @property
    def project(self):
        return hashlib.sha256(self.name.encode()).hexdigest()[:16]

    @property
    def drafts(self):
        return [Draft(title, "", self.project) for title in self.titles]


def prompts_in(path):
    entries = (entry for each in registry.survey(str(path)) or () for entry in registry.read(each, ReadCursor()))
    return [entry.turn for entry in entries if entry.turn.role is Role.PERSON]


def read_history(archive):
    name, length = archive.name.removesuffix(".tar.xz"), Core().match_query_max_chars
    labels = json.loads(archive.with_name(f"{name}.labels.json").read_text())["lessons"]
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive) as files:
        files.extractall(scratch, filter="data")
        turns = {path.name: prompts_in(path) for path in sorted(Path(scratch).rglob("*")) if path.is_file()}
    prompts = {turn.text[:length]: set() for own in turns.values() for turn in own}
    for label in labels:
        for seen in label["seen"]:
            for turn in turns[seen["conversation"]]:
                if seen["event"] == "person" and abs(turn.at - seen["at"]) < SAME_MOMENT_S:
                    prompts[turn.text[:length]].add(label["title"])
    return History(name, [label["title"] for label in labels], prompts)


@asynccontextmanager
async def matcher_over(drafts, home, model):
    """A matcher, and the title that each lesson was given: the store may shorten it."""
    home.mkdir(parents=True, exist_ok=True)
    with closing(Store.open(home / "lessons.db", Identity.load_or_create(home / "key"))) as store:
        titles = {store.upserter.learn(draft).id: draft.title for draft in drafts}
        async with rig(store, home, embed_model_dir=str(model or "")) as running:
            if model:
                await running.embedded(seconds=None)
            yield running.matcher, titles


async def hits(history, matcher, titles):
    found = []
    for prompt, relevant in history.prompts.items():
        if relevant:
            match = await matcher.match(prompt, history.project)
            found.append(any(titles[pointer.id] in relevant for pointer in match.pointers))
    return found


async def measure(corpus, histories, homes, model):
    """The outcomes by measure and project, and the median time of a match among the corpus."""
    outcomes, times = defaultdict(list), []
    async with matcher_over(corpus, homes / "folder", model) as (matcher, _):
        for history in histories:
            for prompt in history.prompts:
                began = time.perf_counter()
                outcomes["stray", history.name].append(bool((await matcher.match(prompt, None)).pointers))
                times.append(time.perf_counter() - began)
    for history in histories:
        async with matcher_over(history.drafts, homes / "alone" / history.name, model) as opened:
            outcomes["alone", history.name] = await hits(history, *opened)
    everything = [*corpus, *(draft for history in histories for draft in history.drafts)]
    async with matcher_over(everything, homes / "mixed", model) as opened:
        for history in histories:
            outcomes["mixed", history.name] = await hits(history, *opened)
    return outcomes, statistics.median(times)


def cell(outcomes):
    return f"{sum(outcomes)}/{len(outcomes)} {sum(outcomes) / max(len(outcomes), 1):6.1%}".rjust(18)


async def compare(corpus, histories, homes, model):
    names = [history.name for history in histories]
    half = len(names) // 2
    groups = [*((name, [name]) for name in names), ("first half", names[:half]), ("held out", names[half:])]
    for mode, used in {"keywords": None, "MiniLM": model}.items():
        outcomes, seconds = await measure(corpus, histories, homes, used)
        print(f"\n{f'{mode}, p50 {seconds * 1000:.1f} ms':<24}{''.join(each.rjust(18) for each in MEASURES)}")
        for label, members in groups:
            cells = (cell([each for name in members for each in outcomes[kind, name]]) for kind in MEASURES)
            print(f"{label:<24}{''.join(cells)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recall", type=Path)
    parser.add_argument("histories", type=Path)
    parser.add_argument("--model", type=Path, help="the model's folder; by default where `embed fetch` puts it")
    parser.add_argument("--keep", type=Path, help="keep the stores here, so that the next run need not embed them")
    arguments = parser.parse_args()
    if not (archives := sorted(arguments.histories.glob("*.tar.xz"))):
        parser.error(f"{arguments.histories} has no NAME.tar.xz")
    model = (arguments.model or model_directory(Paths.from_environment(), Core())).resolve()
    corpus = [Draft(each["title"], each["body"]) for each in folder_set(arguments.recall)[0]]
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(compare(corpus, list(map(read_history, archives)), arguments.keep or Path(scratch), model))


if __name__ == "__main__":
    main()
