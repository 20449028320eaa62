"""Keeping an embedder working and every lesson embedded.

There is no embedder, or it is opening, working or broken. Only a working one is given prompts. The first failure
of an outage is reported; `run` then tries again whenever it is woken, and now and then by itself.
"""

import asyncio
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Core
from reflectd.daemon.matching.embedder import Embedder, Floats, Refused, is_configured, open_embedder
from reflectd.daemon.matching.passages import passages
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.store.search.vectors import Unembedded, Vectors

if TYPE_CHECKING:
    from reflectd.daemon.matching.quantization import VectorSpace

SOURCE = "embedder"
PROBE_TIMEOUT_S = 5.0
BATCH_TIMEOUT_S = 60.0
# Batches are sized to take about this long, so that a server which does one thing at a time is soon free.
BATCH_S = 0.15
RETRY_PAUSE_S = 1.0
RETRY_UNASKED_S = 30.0
# A prompt waits this long for the model to open or for a few new lessons; a person's command waits longer.
BRIEF_WAIT_S = 0.1
PATIENT_WAIT_S = 5.0
FEW_PENDING = 16
LOADED_PER_STEP = 500
MAX_COMPARED = 4000  # vectors that are kept, at 1.5 KB each

_REFUSED = (
    "The embedder refused a lesson, which is matched by keywords only. "
    "Raise the server's input limit, then restart reflectd."
)


@dataclass(frozen=True)
class _Model:
    embedder: Embedder
    space: "VectorSpace"
    compared: dict[int, Floats] = field(default_factory=dict)  # the latest vectors of `cosines`, by their text's hash


@dataclass(frozen=True)
class SemanticMatch:
    """A text's vector, with the lessons' to compare it to."""

    vector: Floats
    space: "VectorSpace"
    vectors: Vectors

    def top(self, members: frozenset[int], count: int) -> list[int]:
        return self.space.top(self.vector, members, count)

    def closeness(self, numbers: Collection[int]) -> dict[int, float]:
        """Without the lessons that have no vectors yet."""
        return self.space.closeness(self.vector, self.vectors.of(numbers))


class SemanticIndex:
    def __init__(self, vectors: Vectors, settings: Core, directory: Path, reporter: ErrorReporter) -> None:
        self._vectors = vectors
        self._settings = settings
        self._directory = directory
        self._reporter = reporter
        self._model: _Model | None = None
        self._is_outdated = False
        self._woken = asyncio.Event()
        self._opened = asyncio.Event()  # set unless an attempt to open the embedder is due or under way
        self._idle = asyncio.Event()
        self.problem: str | None = None

    @property
    def is_available(self) -> bool:
        return not self.problem and (self._model is not None or is_configured(self._settings, self._directory))

    def wake(self, *_: object) -> None:
        """A lesson may have changed, or the embedder may have come."""
        self._idle.clear()
        self._woken.set()

    def reload(self) -> None:
        """The model's files were replaced."""
        self._is_outdated, self.problem = True, None
        self._opened.clear()
        self.wake()

    async def settle(self, seconds: float) -> None:
        """Wait, for a bounded time, until the embedder is open and a few new lessons are embedded."""
        if self._model is None or self.problem:
            self.wake()
        if not self.is_available or self._idle.is_set():
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if self._model is None:
                    self._opened.clear()
                await self._opened.wait()
                if 0 < self._vectors.count_pending(FEW_PENDING + 1) <= FEW_PENDING and not self.problem:
                    self.wake()
                    await self._idle.wait()

    def start(self, text: str) -> asyncio.Future[Floats] | None:
        """Begin to embed a prompt, so that other work can go on meanwhile. None if keywords must do."""
        if self._model is None or self.problem or not self._model.embedder.reads(text):
            return None
        return self._model.embedder.embed([text], urgent=True)

    async def finish(self, started: asyncio.Future[Floats], *, is_patient: bool) -> SemanticMatch | None:
        """Call it with no `await` since `start`."""
        if (model := self._model) is None:
            return None
        try:
            vectors = await _within(PATIENT_WAIT_S if is_patient else model.embedder.deadline_s, started, model)
        except Exception as error:
            self._fail(error)
            self.wake()
            return None
        return SemanticMatch(vectors[0], model.space, self._vectors) if model is self._model else None

    async def cosines(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For background work. 0 for a pair that the embedder cannot read, and for all if there is none."""
        if self._model is None:
            await self.settle(PATIENT_WAIT_S)
        vectors = {}
        if (model := self._model) and not self.problem:
            texts = list(filter(model.embedder.reads, dict.fromkeys(text for pair in pairs for text in pair)))
            if len(model.compared) > MAX_COMPARED:
                model.compared.clear()
            try:
                if new := [text for text in texts if hash(text) not in model.compared]:
                    embedded = await _within(BATCH_TIMEOUT_S, model.embedder.embed(new), model)
                    model.compared.update(zip(map(hash, new), embedded, strict=True))
                vectors = {text: model.compared[hash(text)] for text in texts}
            except Exception as error:
                self._fail(error)
        return [float(vectors[a] @ vectors[b]) if a in vectors and b in vectors else 0.0 for a, b in pairs]

    async def run(self) -> None:
        try:
            while True:
                self._woken.clear()
                await self._work()
                if self.problem or not self._woken.is_set():
                    self._idle.set()
                if self.problem:
                    await asyncio.sleep(RETRY_PAUSE_S)
                with suppress(TimeoutError):
                    async with asyncio.timeout(RETRY_UNASKED_S if self.problem else None):
                        await self._woken.wait()
        finally:
            await self._close()

    async def _work(self) -> None:
        try:
            if self._is_outdated:
                self._is_outdated = False
                await self._close()
            if self._model is None and is_configured(self._settings, self._directory):
                self._model = await self._open()
            self._opened.set()
            if self._model:
                if self.problem:
                    await _probe(self._model)
                await self._backfill(self._model)
            else:
                self.problem = None
        except Exception as error:
            self._fail(error)
            self._opened.set()

    def _fail(self, error: Exception) -> None:
        is_new, self.problem = not self.problem, self._reporter.describe(error)
        if is_new:
            self._reporter.report(SOURCE, "unavailable", f"{self.problem} Until then, matching uses keywords.")

    async def _open(self) -> _Model:
        model = await asyncio.to_thread(_load, self._settings, self._directory)
        self._vectors.adopt(f"{model.embedder.name} {self._settings.embed_dim}")
        last = 0
        while page := self._vectors.page(last, LOADED_PER_STEP):
            model.space.put(page)
            last = page[-1][0]
            await asyncio.sleep(0)
        return model

    async def _close(self) -> None:
        model, self._model = self._model, None
        if model:
            await model.embedder.close()

    async def _backfill(self, model: _Model) -> None:
        """An outage ends only when a batch has been stored, or none is waiting."""
        size, outage = 1, self.problem
        while not self._is_outdated and (batch := self._vectors.pending(size)):
            began = time.monotonic()
            data = await self._embed(model, batch)
            model.space.put(self._vectors.save(zip(batch, data, strict=True)))
            is_quick = time.monotonic() - began < BATCH_S
            size = min(len(batch) * 2, self._settings.embed_refresh_batch) if is_quick else max(size // 2, 1)
            self.problem = None
        if outage:
            self.problem = None

    async def _embed(self, model: _Model, batch: Sequence[Unembedded]) -> list[bytes]:
        """One text that a working embedder cannot take must not hold up the rest."""
        with suppress(Refused):
            return await _packed(model, batch)
        await _probe(model)
        data = []
        for lesson in batch:
            try:
                data += await _packed(model, [lesson])
            except Refused:
                await _probe(model)
                self._reporter.report(SOURCE, "refused", _REFUSED, "warn")
                data.append(b"")
        return data


async def _packed(model: _Model, batch: Sequence[Unembedded]) -> list[bytes]:
    texts = [passages(lesson.title, lesson.body) for lesson in batch]
    started = model.embedder.embed([text for own in texts for text in own])
    return model.space.pack(await _within(BATCH_TIMEOUT_S, started, model), list(map(len, texts)))


def _load(settings: Core, directory: Path) -> _Model:
    embedder = open_embedder(settings, directory)
    from reflectd.daemon.matching.quantization import VectorSpace

    return _Model(embedder, VectorSpace(settings.embed_dim))


async def _probe(model: _Model) -> None:
    await _within(PROBE_TIMEOUT_S, model.embedder.embed(["a trial"]), model)


async def _within(seconds: float, started: asyncio.Future[Floats], model: _Model) -> Floats:
    try:
        async with asyncio.timeout(seconds):
            return model.space.unit(await started)
    except TimeoutError as error:
        raise ReflectdError(f"The embedder gave no answer in {seconds:g} s. Check it, or use a faster one.") from error
