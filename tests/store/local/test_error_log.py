from reflectd.store.local.error_log import MAX_ERRORS
from tests.support.stores import new_store


def test_a_repeat_within_a_day_counts_up_and_needs_acknowledging_again():
    store = new_store()
    store.errors.append("sync", "refused", "No.")
    store.errors.acknowledge()
    store.clock.advance(seconds=23 * 3600)
    store.errors.append("sync", "refused", "No.")
    assert [(error["count"], error["acked"]) for error in store.errors.all()] == [(2, False)]
    store.clock.advance(seconds=25 * 3600)
    store.errors.append("sync", "refused", "No.")
    assert [error["count"] for error in store.errors.all()] == [1, 2]


def test_only_the_newest_are_kept():
    store = new_store()
    for number in range(MAX_ERRORS + 5):
        store.errors.append("job", "failed", str(number))
    assert [int(error["message"]) for error in store.errors.all()] == list(range(MAX_ERRORS + 4, 4, -1))
