from tests.support.exchange import Desk
from tests.support.published import published


async def test_published_notes_and_memories_are_read():
    desk, samples = Desk(), published("TEST_NOTES")
    notes, memories = await desk.bring(samples / "learnings"), await desk.bring(samples / "claude-memory")
    assert (notes.imported, notes.not_live, notes.failures) == (4, 1, [])
    assert (memories.imported, memories.failures) == (4, [])
