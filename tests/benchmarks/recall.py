"""Score the matcher on labelled queries, beside Reflect's method with the same model.

    python -m tests.benchmarks.recall [FOLDER] [--model DIR] [--keep DIR]

FOLDER holds corpus.jsonl ({"id", "title", "body"}) and queries.jsonl ({"query", "relevant": [id]}). The project's
own small set is always scored. hit@3 is the share of queries with a relevant lesson among those returned; a false
injection is any answer to a query that has none. Most parameters were chosen on the even-numbered queries.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from reflectd.config.embedding import model_directory
from reflectd.config.paths import Paths
from reflectd.config.settings import Core
from reflectd.daemon.matching.local_embedder import LocalEmbedder
from reflectd.store.log.identity import Identity
from reflectd.store.model.drafts import Draft
from reflectd.store.store import Store
from tests.support.matching import rig

OWN_SET = Path(__file__).parents[1] / "fixtures" / "matching.json"
REFLECT_FLOOR = 0.35
REFLECT_TOKENS = 256  # the default for this model


def own_set():
    data = json.loads(OWN_SET.read_text())
    return data["lessons"], [{"query": text, "relevant": [name] if name else []} for text, name in data["prompts"]]


def folder_set(folder):
    return [
        list(map(json.loads, (folder / f"{name}.jsonl").read_text().splitlines())) for name in ("corpus", "queries")
    ]


def rates(queries, answers):
    """hit@3 and the share of false injections."""
    pairs = list(zip(queries, answers, strict=True))
    return (
        statistics.fmean(bool({*query["relevant"]} & {*answer}) for query, answer in pairs if query["relevant"]),
        statistics.fmean(bool(answer) for query, answer in pairs if not query["relevant"]),
    )


async def timed(queries, ask):
    answers, times = [], []
    for query in queries:
        began = time.perf_counter()
        answers.append(await ask(query["query"]))
        times.append(time.perf_counter() - began)
    return answers, statistics.median(times)


async def reflectd(corpus, queries, home, model=None):
    with closing(Store.open(home / "lessons.db", Identity.load_or_create(home / "key"))) as store:
        names = {store.upserter.learn(Draft(each["title"], each["body"])).id: each["id"] for each in corpus}
        async with rig(store, home, embed_model_dir=str(model or "")) as running:
            if model:
                await running.embedded(seconds=None)

            async def ask(text):
                match = await running.matcher.match(text, None)
                assert match.degraded == (not model) or not text.isascii()
                return [names[pointer.id] for pointer in match.pointers]

            return await timed(queries, ask)


async def reflect(corpus, queries, model):
    """One vector a lesson, and the three nearest over the floor."""
    embedder = LocalEmbedder(model, "", REFLECT_TOKENS)

    async def embed(texts):
        vectors = await embedder.embed(texts)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    lessons = await embed([f"{each['title']}\n{each['body']}" for each in corpus])

    async def ask(text):
        cosines = np.einsum("ij,j->i", lessons, (await embed([text[: Core().match_query_max_chars]]))[0])
        return [corpus[at]["id"] for at in np.argsort(-cosines)[:3] if cosines[at] >= REFLECT_FLOOR]

    return await timed(queries, ask)


async def compare(name, corpus, queries, home, model):
    home.mkdir(parents=True, exist_ok=True)
    unanswerable = sum(not query["relevant"] for query in queries)
    print(f"\n{name}: {len(corpus)} lessons, {len(queries)} queries, of which {unanswerable} have no answer")
    print(f"{'hit@3 / false injections':<28}{'all':>14}{'even':>14}{'odd':>14}{'p50':>10}")
    for label, run in {
        "reflectd, keywords": lambda: reflectd(corpus, queries, home),
        "reflectd, MiniLM": lambda: reflectd(corpus, queries, home, model),
        f"Reflect: MiniLM, floor {REFLECT_FLOOR}": lambda: reflect(corpus, queries, model),
    }.items():
        answers, seconds = await run()
        parts = (rates(queries[part], answers[part]) for part in (slice(None), slice(0, None, 2), slice(1, None, 2)))
        cells = "".join(f"{hits:8.3f} /{false:4.0%}" for hits, false in parts)
        print(f"{label:<28}{cells}{seconds * 1000:7.1f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--model", type=Path, help="the model's folder; by default where `embed fetch` puts it")
    parser.add_argument("--keep", type=Path, help="keep the stores here, so that the next run need not embed them")
    arguments = parser.parse_args()
    model = (arguments.model or model_directory(Paths.from_environment(), Core())).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        homes = arguments.keep or Path(scratch)
        asyncio.run(compare("Coding prompts", *own_set(), homes / "own", model))
        if folder := arguments.folder:
            asyncio.run(compare(folder.resolve().name, *folder_set(folder), homes / "folder", model))


if __name__ == "__main__":
    main()
