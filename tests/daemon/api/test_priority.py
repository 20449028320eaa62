import asyncio
from types import SimpleNamespace

from reflectd.daemon.api import priority


async def test_sync_stands_back_for_a_prompt_but_not_for_a_command_or_for_ever(monkeypatch):
    tracker, release = priority.UrgentRequests(), asyncio.Event()

    async def waits_for(path):
        request = asyncio.create_task(tracker.track(SimpleNamespace(path=path), lambda _: release.wait()))
        waiting = asyncio.create_task(tracker.answered())
        await asyncio.sleep(0)
        return request, waiting

    monkeypatch.setattr(priority, "MAX_WAIT_S", 3600)
    command, unhindered = await waits_for("/api/lessons/listing")
    prompt, held = await waits_for("/match")
    assert (unhindered.done(), held.done()) == (True, False)
    monkeypatch.setattr(priority, "MAX_WAIT_S", 0)
    await tracker.answered()
    release.set()
    await asyncio.gather(command, prompt, held)
