"""Range-based set reconciliation: finding the ids that a peer holds and this device lacks.

Each side pulls for itself. The asker sends spans with its own fingerprints; the peer, which keeps no state,
drops those that match, lists the small ones and cuts the rest into parts.
"""

from bisect import bisect_left
from collections.abc import Sequence

from reflectd.store.log.fingerprints import fingerprint
from reflectd.store.log.record_log import AFTER_ALL_IDS, RecordLog
from reflectd.sync.protocol.messages import MAX_BATCH_RECORDS, MAX_LISTED_IDS, MAX_SPANS, SPLIT, Span

SMALL_SPAN = 2 * SPLIT  # listing this many ids costs less than cutting them up
NOTHING = fingerprint([])
UNSTATED = b""  # matches no fingerprint


def is_whole(span: Span) -> bool:
    return (span.lower, span.upper) == (b"", AFTER_ALL_IDS)


def own_span(log: RecordLog, span: Span) -> Span:
    return Span(
        span.lower, span.upper, log.fingerprint() if is_whole(span) else fingerprint(log.ids(span.lower, span.upper))
    )


def summarise(log: RecordLog, asked: Sequence[Span]) -> tuple[list[bytes], list[Span]]:
    """The ids and the narrower spans that stand for those of the asked spans that differ here."""
    listed: list[bytes] = []
    parts: list[Span] = []
    for span in asked:
        if span.fingerprint == NOTHING:
            # The asker lacks all of it, so there is nothing to narrow down.
            ids = log.ids(span.lower, span.upper, MAX_LISTED_IDS + 1)
            listed += ids[:MAX_LISTED_IDS]
            parts += [Span(first, span.upper, UNSTATED) for first in ids[MAX_LISTED_IDS:]]
        elif span != own_span(log, span):
            ids = log.ids(span.lower, span.upper)
            if len(ids) <= SMALL_SPAN:
                listed += ids
            else:
                parts += _cut(span, ids)
    return listed, parts


def _cut(span: Span, ids: Sequence[bytes]) -> list[Span]:
    starts = [len(ids) * part // SPLIT for part in range(SPLIT + 1)]
    bounds = [span.lower, *(_between(ids[at - 1], ids[at]) for at in starts[1:-1]), span.upper]
    return [Span(bounds[n], bounds[n + 1], fingerprint(ids[starts[n] : starts[n + 1]])) for n in range(SPLIT)]


def _between(before: bytes, after: bytes) -> bytes:
    """The shortest prefix of `after` that sorts above `before`."""
    return next(after[:length] for length in range(1, len(after) + 1) if after[:length] > before)


class Search:
    """One pass over a peer's ids. It hands out the missing ones in order, so links and tombstones lead."""

    def __init__(self, log: RecordLog, upper: bytes = AFTER_ALL_IDS) -> None:
        self._log = log
        self._spans = [own_span(log, Span(b"", upper, UNSTATED))]
        self._listed: list[bytes] = []

    def take_ids(self) -> list[bytes]:
        """The next ids to fetch, once enough of them have no unexplored span before them."""
        ready = bisect_left(self._listed, self._spans[0].lower) if self._spans else len(self._listed)
        if self._spans and ready < MAX_BATCH_RECORDS:
            return []
        # Looked up only now: another peer may have delivered them since they were listed.
        missing: list[bytes] = []
        seen = 0
        while seen < ready and len(missing) < MAX_BATCH_RECORDS:
            if not self._log.has(self._listed[seen]):
                missing.append(self._listed[seen])
            seen += 1
        del self._listed[:seen]
        return missing

    def take_spans(self) -> list[Span]:
        taken, self._spans = self._spans[:MAX_SPANS], self._spans[MAX_SPANS:]
        return taken

    def learn(self, ids: Sequence[bytes], spans: Sequence[Span]) -> None:
        self._listed = sorted([*self._listed, *ids])
        differing = [own for span in spans if (own := own_span(self._log, span)) != span]
        self._spans = differing + self._spans
