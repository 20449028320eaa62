import numpy as np
import pytest

from reflectd.daemon.matching.quantization import VectorSpace


@pytest.mark.parametrize("width", [100, 384])
def test_the_nearest_member_of_thousands_is_picked_and_no_outsider(width):
    random, space = np.random.default_rng(0), VectorSpace(width)
    vectors = space.unit(random.normal(size=(6000, width)).astype(np.float32))
    data = space.pack(vectors, [1] * len(vectors))
    for start in (0, 3000):
        space.put(enumerate(data[start : start + 3000], start))
    members = frozenset(range(0, 20_000, 2))
    for number in range(0, 6000, 301):
        query = space.unit(vectors[[number]] + vectors[[number + 1]])[0]
        inside = number + number % 2
        candidates = space.top(query, members, 5)
        assert inside in candidates
        assert members.issuperset(candidates)
        assert space.closeness(query, {0: data[inside]})[0] == pytest.approx(vectors[inside] @ query, abs=0.01)
