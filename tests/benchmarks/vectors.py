"""The store of years of use with every lesson embedded, kept between runs."""

import asyncio
import shutil
from contextlib import closing

import numpy as np

from reflectd.cli.commands.model_download import download
from reflectd.config.embedding import find_bundle
from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Core
from reflectd.daemon.matching.local_embedder import LocalEmbedder
from reflectd.daemon.matching.passages import passages
from reflectd.daemon.matching.quantization import VectorSpace
from reflectd.store.db.database import Database
from reflectd.store.search.vectors import Vectors
from tests.benchmarks.dataset import LESSONS, cached, texts, years_of_use
from tests.benchmarks.table import Gap

PAGE = 1_000


def model(work):
    folder = work / "model"
    if not find_bundle(folder):
        try:
            download(Core().embed_model_repo, folder, lambda done, total: None)
        except ReflectdError as error:
            raise Gap(str(error)) from error
    return folder


def embedder(work):
    return LocalEmbedder(model(work), Core().embed_model)


def _known_passages(work):
    """The vector of each passage of the first 10,000 lessons."""
    wanted = list(dict.fromkeys(text for title, body in texts(LESSONS) for text in passages(title, body)))

    async def embed():
        return await embedder(work).embed(wanted)

    with cached(work / "passages") as partial:
        if partial:
            np.save(partial / "vectors.npy", asyncio.run(embed()))
    return dict(zip(wanted, np.load(work / "passages/vectors.npy"), strict=True))


def embedded_years(work, lessons=LESSONS):
    """Past 10,000 lessons, a new passage gets the mean of its lesson's known ones: embedding would take an hour."""
    folder = work / f"embedded-{lessons}"
    with cached(folder) as partial:
        if partial:
            known = _known_passages(work)
            shutil.copytree(years_of_use(work, lessons), partial, dirs_exist_ok=True)
            with closing(Database.open(partial / "reflectd.db")) as database:
                asyncio.run(_fill(Vectors(database), embedder(work), known, is_exact=lessons <= LESSONS))
    return folder


async def _fill(vectors, model, known, is_exact):
    space = VectorSpace(Core().embed_dim)
    vectors.adopt(f"{model.name} {Core().embed_dim}")

    async def packed(lesson):
        own = passages(lesson.title, lesson.body)
        held, new = [known[text] for text in own if text in known], [text for text in own if text not in known]
        made = {}
        if new:
            found = await model.embed(new) if is_exact or not held else [np.mean(held, axis=0)] * len(new)
            made = dict(zip(new, found, strict=True))
        rows = np.array([made[text] if text in made else known[text] for text in own])
        return space.pack(space.unit(rows), [len(own)])[0]

    while page := vectors.pending(PAGE):
        vectors.save([(lesson, await packed(lesson)) for lesson in page])
