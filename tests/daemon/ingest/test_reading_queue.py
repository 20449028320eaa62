import asyncio

from reflectd.config.settings import Settings
from reflectd.daemon.ingest import reading_queue
from reflectd.daemon.ingest.job import LearningJob
from reflectd.daemon.ingest.memory_import import MemoryImporter
from reflectd.daemon.ingest.pipeline import IngestPipeline
from reflectd.daemon.runtime.pacing import background_task
from reflectd.daemon.runtime.pause import Pause
from tests.support.history import Transcript
from tests.support.learning import no_embedder
from tests.support.stores import new_store


class ReportingJobs:
    def __init__(self):
        self.results = asyncio.Queue()

    async def run(self, name, work):
        self.results.put_nowait(await work())


async def test_an_impossible_transcript_path_does_not_end_the_queue(tmp_path, monkeypatch):
    monkeypatch.setattr(reading_queue, "SETTLE_S", 0)
    parts = new_store(), Settings(), {"HOME": str(tmp_path / "home")}
    jobs, learner = ReportingJobs(), IngestPipeline(*parts, no_embedder)
    reading = reading_queue.ReadingQueue(
        jobs, LearningJob(learner, MemoryImporter(*parts)), learner, Pause(parts[0].key_values, parts[0].clock)
    )
    moved = Transcript(tmp_path / "elsewhere").person("Hello.")
    reading.add("broken", "/" + "x" * 5000)
    reading.add(moved.id, str(moved.path))
    async with background_task(reading.run()):
        usual, elsewhere = await jobs.results.get(), await jobs.results.get()
    assert (usual.summary["conversations"], elsewhere.summary["conversations"]) == (0, 1)
