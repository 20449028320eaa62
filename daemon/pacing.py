"""Long work on the event loop, in slices that leave prompts their turn."""

import asyncio
import time

from reflectd.store.anchor import Anchor

SLICE_S = 0.004
# A request takes several turns of the loop, and a bare yield would give it only one for each slice.
PAUSE_S = 0.001


class Pace:
    def __init__(self) -> None:
        self._since = time.monotonic()

    async def give_way(self) -> None:
        """Call it after each small step."""
        if time.monotonic() - self._since < SLICE_S:
            await asyncio.sleep(0)
        else:
            await asyncio.sleep(PAUSE_S)
            self._since = time.monotonic()


async def checkpointed(anchor: Anchor) -> None:
    """For a bulk writer. If it went on during a checkpoint, the loop would have to copy what it wrote."""
    if anchor.copying:
        await asyncio.to_thread(anchor.copying.exception)
        anchor.finish_copying()
