"""The arithmetic on vectors. They are kept as one signed byte a dimension.

Memory holds only each lesson's first vector, by lesson number, and serves only to pick candidates. Scores come from the
stored vectors, so a row that an edit or a deletion has left stale does no harm. `einsum` is used rather than `@`,
whose library starts threads that spin.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from reflectd.config.errors import ReflectdError
from reflectd.daemon.matching.embedder import Floats
from reflectd.store.search.keywords import CACHED_SCOPES

WHOLE_WEIGHT = 0.5  # the rest goes to the lesson's closest passage
MIN_SHORTLIST = 400
SHORTLIST_PER_CANDIDATE = 8
SHORTLIST_SHARE = 0.02
GROWTH_ROWS = 2048


class VectorSpace:
    def __init__(self, width: int) -> None:
        self._width = width
        self._rows = np.zeros((0, width), np.int8)
        self._scales = np.zeros(0, np.float32)  # 1 / length, or 0 for no vector
        self._signs = _signs(self._rows)
        self._of_scope = lru_cache(CACHED_SCOPES)(self._numbers_and_signs)

    def unit(self, vectors: Floats) -> Floats:
        """An embedder's answer, checked and scaled to length 1."""
        if vectors.shape[1] != self._width:
            raise ReflectdError(
                f"The embedder gives vectors of {vectors.shape[1]} numbers, but core.embed_dim is {self._width}. "
                "Change that setting."
            )
        lengths = _lengths(vectors)
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise ReflectdError("The embedder gave a vector that is zero or not finite. Check its model.")
        return vectors / lengths[:, None]

    def pack(self, vectors: Floats, counts: Sequence[int]) -> list[bytes]:
        """The data of each lesson, given how many of the vectors are its."""
        small = np.rint(vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True))).astype(np.int8)
        return [small[start:end].tobytes() for start, end in pairwise(accumulate(counts, initial=0))]

    def put(self, lessons: Iterable[tuple[int, bytes]]) -> None:
        firsts = {number: data[: self._width] for number, data in lessons if data}
        if not firsts:
            return
        if (needed := max(firsts) + 1) > len(self._rows):
            self._rows.resize((needed + GROWTH_ROWS, self._width), refcheck=False)
            self._scales.resize(needed + GROWTH_ROWS, refcheck=False)
            self._signs = np.pad(self._signs, ((0, 0), (0, len(self._rows) - self._signs.shape[1])))
        self._of_scope.cache_clear()
        numbers, rows = list(firsts), self._unpack(firsts.values())
        self._rows[numbers] = rows
        self._signs[:, numbers] = _signs(rows)
        self._scales[numbers] = 1 / _lengths(rows.astype(np.float32))

    def top(self, query: Floats, members: frozenset[int], count: int) -> list[int]:
        """The members that are nearest as a whole."""
        if len(members) <= count:
            return list(members)
        numbers, signs = self._of_scope(members)
        # Agreeing signs are a rough measure of closeness, and far cheaper.
        shortlist = max(MIN_SHORTLIST, count * SHORTLIST_PER_CANDIDATE, int(len(numbers) * SHORTLIST_SHARE))
        if len(numbers) > shortlist:
            differing = np.bitwise_count(signs ^ _signs(query[None])).sum(axis=0, dtype=np.int32)
            numbers = numbers[np.argpartition(differing, shortlist)[:shortlist]]
        if len(numbers) > count:
            cosines = _dots(self._rows[numbers].astype(np.float32), query) * self._scales[numbers]
            numbers = numbers[np.argpartition(cosines, -count)[-count:]]
        return list(map(int, numbers))

    def _numbers_and_signs(self, members: frozenset[int]) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
        """Of the members that have a vector."""
        numbers = np.sort(np.fromiter(members, np.int64, len(members)))
        numbers = numbers[: np.searchsorted(numbers, len(self._rows))]
        numbers = numbers[self._scales[numbers] > 0]
        return numbers, self._signs.take(numbers, axis=1)

    def closeness(self, query: Floats, lessons: Mapping[int, bytes]) -> dict[int, float]:
        rows = self._unpack(lessons.values()).astype(np.float32)
        cosines = (_dots(rows, query) / _lengths(rows)).tolist()
        bounds = pairwise(accumulate((len(data) // self._width for data in lessons.values()), initial=0))
        return {
            number: WHOLE_WEIGHT * cosines[start] + (1 - WHOLE_WEIGHT) * max(cosines[start:end])
            for number, (start, end) in zip(lessons, bounds, strict=True)
        }

    def _unpack(self, data: Iterable[bytes]) -> NDArray[np.int8]:
        return np.frombuffer(b"".join(data), np.int8).reshape(-1, self._width)


def _signs(rows: "Floats | NDArray[np.int8]") -> NDArray[np.uint64]:
    """One bit a dimension, and one column a row."""
    bits = np.zeros((len(rows), -(-rows.shape[1] // 64) * 64), np.bool_)
    bits[:, : rows.shape[1]] = rows > 0
    return np.ascontiguousarray(np.packbits(bits, axis=1).view(np.uint64).T)


def _dots(rows: Floats, query: Floats) -> Floats:
    dots: Floats = np.einsum("ij,j->i", rows, query)
    return dots


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return lengths
