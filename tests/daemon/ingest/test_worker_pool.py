import asyncio
from types import SimpleNamespace

import pytest

from reflectd.daemon.ingest.worker_client import SourceFailure
from reflectd.daemon.ingest.worker_pool import WorkerPool
from reflectd.daemon.ingest.worker_protocol import Finished, Offered

SHARED_TURNS = [1, 2]


async def test_a_fork_gets_the_turns_of_a_conversation_that_fails_while_both_are_open():
    old, fork_is_open = {}, asyncio.Event()

    async def read(name, seen, before_seen):
        if name == "fork":
            fork_is_open.set()
        await before_seen(Offered(SHARED_TURNS, is_last=True))
        old[name] = seen(SHARED_TURNS)
        await fork_is_open.wait()
        if name == "original":
            raise SourceFailure("the reader stopped")
        yield Finished(None)

    due = [SimpleNamespace(request=lambda _, name=name: name) for name in ("original", "fork")]
    pool, worker = WorkerPool(due, 1000, stored=lambda keys: set()), SimpleNamespace(read=read)
    async with pool.working(worker), pool.working(worker):
        with pytest.raises(SourceFailure):
            await anext(pool.next_conversation())
        assert await anext(pool.next_conversation()) == Finished(None)
    assert old == {"original": set(), "fork": set()}
