from contextlib import AsyncExitStack

import pytest

from tests.support import extraction


@pytest.fixture
async def benches(tmp_path):
    async with AsyncExitStack() as stack:
        yield lambda **settings: stack.enter_async_context(extraction.bench(tmp_path, **settings))


@pytest.fixture
async def bench(benches):
    return await benches()
