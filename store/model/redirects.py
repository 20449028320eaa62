"""Chains of "see that one instead", which devices may write in any order, even in circles."""

from collections.abc import Mapping
from typing import NamedTuple


class Pointer(NamedTuple):
    at: float
    target: str


def without_cycles(pointers: Mapping[str, Pointer]) -> dict[str, str]:
    """Each target, less the oldest pointer of every cycle: the latest word stands."""
    targets = {source: pointer.target for source, pointer in pointers.items()}
    visited: set[str] = set()
    for node in pointers:
        path = []
        while node in targets and node not in visited:
            visited.add(node)
            path.append(node)
            node = targets[node]
        if node in path:
            del targets[min(path[path.index(node) :], key=lambda source: (pointers[source].at, source))]
    return targets


def chain_end(targets: Mapping[str, str], node: str) -> str:
    while node in targets:
        node = targets[node]
    return node
