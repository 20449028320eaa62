"""The state machine's quick mode, and proof that it notices faults."""

from collections import Counter

import pytest

from reflectd.store.lessons import purging
from reflectd.store.lessons.erasure import Erasure
from reflectd.store.log.record_log import RecordLog
from reflectd.store.log.records import Kind
from reflectd.store.projection import Projection
from reflectd.store.usage import recorder, strength_cache
from reflectd.store.usage.strength_cache import StrengthCache
from reflectd.sync.protocol import reconciliation
from tests.system.convergence.cluster import prepare
from tests.system.convergence.machine import run

QUICK_SCHEDULES = 150
SCHEDULES_PER_SEED = 50
MOST_SCHEDULES_FOR_A_FAULT = 400
EVENTS = (
    *("creations", "edits", "clashes", "reviews", "verdicts", "merges", "supersedes", "cycles"),
    *("seals", "forgets", "purges", "carries", "policy changes", "aliases", "links", "revocations"),
    *("partitions", "reordered messages", "repeated messages", "restarts"),
    *("restored backups", "rollbacks", "clones", "wrong clocks"),
)


def test_schedules_with_every_kind_of_event_converge():
    tally = Counter()
    # Which schedules a seed gives depends on Hypothesis's version, so go on while a rare event is missing.
    for seed in range(10):
        tally += run(SCHEDULES_PER_SEED, seed)
        if tally["schedules"] >= QUICK_SCHEDULES and all(tally[event] for event in EVENTS):
            break
    assert [event for event in EVENTS if not tally[event]] == []


def erased_records_are_admitted(patch):
    patch.setattr(Projection, "is_erased", lambda self, record, is_local: False)


def tombstones_erase_nothing(patch):
    patch.setattr(Erasure, "_erase_family", lambda self, family, logs: None)


def nothing_is_carried(patch):
    patch.setattr(purging, "carry", lambda *_: None)


def a_carry_leaves_the_events_behind(patch):
    def without_marker(logs, _lesson, changes, new_id):
        for change in changes[0]:
            logs.shared.append(Kind.LESSON, bytes.fromhex(new_id), change)

    patch.setattr(purging, "carry", without_marker)


def merged_events_do_not_count(patch):
    patch.setattr(strength_cache, "GROUP_IDS", "SELECT unhex(?1)")


def a_seal_drops_an_event(patch):
    write = recorder.write_usage

    def lossy(log, day, events, active, old=()):
        write(log, day, sorted(events)[:-1] if old and len(events) > 1 else events, active, old)

    patch.setattr(recorder, "write_usage", lossy)


def sealed_records_are_admitted_again(patch):
    patch.setattr(RecordLog, "refuses", lambda self, record: self.projector.is_erased(record, self.is_local))


def verdicts_leave_strength_stale(patch):
    patch.setattr(StrengthCache, "outdate", lambda *_: None)


def reconciliation_skips_a_record(patch):
    learn = reconciliation.Search.learn
    patch.setattr(reconciliation.Search, "learn", lambda self, ids, spans: learn(self, ids[:-1], spans))


def reconciliation_fetches_what_is_held(patch):
    def everything(self):
        listed, self._listed = self._listed, []
        return listed

    patch.setattr(reconciliation.Search, "take_ids", everything)
    patch.setattr(reconciliation, "own_span", lambda log, *_: reconciliation.Span(b"", b"\xff", reconciliation.NOTHING))


@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        (erased_records_are_admitted, "came back|different records|views differ"),
        (tombstones_erase_nothing, "misreported"),
        (nothing_is_carried, "was lost"),
        (a_carry_leaves_the_events_behind, "events behind"),
        (merged_events_do_not_count, "exactly once"),
        (a_seal_drops_an_event, "views differ|rebuild differs|exactly once"),
        (sealed_records_are_admitted_again, "different records|never went quiet"),
        (verdicts_leave_strength_stale, "views differ|rebuild differs"),
        (reconciliation_skips_a_record, "different records|came back|never agreed"),
        (reconciliation_fetches_what_is_held, "records moved"),
    ],
)
def test_a_planted_fault_is_caught(plant, complaint, monkeypatch):
    prepare()
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        run(MOST_SCHEDULES_FOR_A_FAULT, 1, shrink=False)
