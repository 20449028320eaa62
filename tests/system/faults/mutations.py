"""Hypothesis strategies that damage valid samples, which reaches much further into a parser than noise does."""

import copy
import json

import msgspec
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tests.system.faults.daemons import IS_LONG

# CI tries the same cases each time, so that it fails only for a change. The long mode tries new ones.
fuzzing = settings(
    max_examples=1000 if IS_LONG else 50,
    derandomize=not IS_LONG,
    database=None,
    suppress_health_check=list(HealthCheck),
)

_AWKWARD_BYTES = [
    *(bytes([byte]) for byte in b"\0\xff\x80\n\r\t\"'\\[]{},:#&*!|-=."),
    *(b"\xef\xbb\xbf", b"\xed\xa0\x80", b"\\ud800", b"\\u0000", b"//", b"/*", b"---\n", b"1e999", b"NaN", b"null"),
    *(b"9" * 5000, b"[" * 3000, b'{"a":' * 3000, b"\x91" * 3000, b"\xdd\xff\xff\xff\xff", b" " * 20_000),
]
_AWKWARD_VALUES = [None, True, 0, -1, 2**63, -(2**63), 1e308, 0.5, "", " ", "\0", "é" * 2000, "9" * 5000, [], {}, [[]]]
_AWKWARD_VALUES += [[None], {"": None}, "0000-00-00", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "~x/y"]


@st.composite
def spliced(draw, samples):
    """A sample with a few runs of bytes cut out, overwritten, put in or repeated."""
    data = draw(st.sampled_from(samples))
    chance = draw(st.randoms(use_true_random=True))  # even positions, where Hypothesis would favour the start
    for _ in range(draw(st.integers(1, 3))):
        start = chance.randint(0, len(data))
        end = start + draw(st.sampled_from([0, 1, 1, 4, 30, len(data)]))
        pieces = st.sampled_from([b"", data[start:end] * 2, *_AWKWARD_BYTES]) | st.binary(min_size=1, max_size=4)
        data = data[:start] + draw(pieces) + data[end:]
    return data


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def retyped(draw, samples):
    """A sample of nested lists and maps, with a few of its values gone or changed for awkward ones."""
    value = copy.deepcopy(draw(st.sampled_from(samples)))
    chance = draw(st.randoms(use_true_random=True))
    places = list(_places(value))
    for parent, key in chance.choices(places, k=draw(st.integers(1, 1 + len(places) // 20))):
        if isinstance(parent, dict) and chance.random() < 0.2:
            parent.pop(key, None)
        else:
            parent[key] = copy.deepcopy(chance.choice(_AWKWARD_VALUES))
    return value


def damaged(samples):
    return spliced(samples) | st.binary()


def damaged_msgpack(samples):
    return damaged(samples) | retyped(list(map(msgspec.msgpack.decode, samples))).map(msgspec.msgpack.encode)


def damaged_lines(samples):
    """For JSON Lines."""
    rows = [[json.loads(line) for line in sample.splitlines()] for sample in samples]
    return damaged(samples) | retyped(rows).map(lambda rows: "".join(f"{json.dumps(row)}\n" for row in rows).encode())
