import pytest

from reflectd.store.log.fingerprints import fingerprint
from reflectd.store.log.identity import Identity
from reflectd.store.model.drafts import Draft
from reflectd.store.store import Store


@pytest.mark.parametrize("is_asked_before", [True, False])
def test_a_write_that_is_undone_leaves_the_fingerprint_as_it_was(is_asked_before):
    store = Store.open(None, Identity())
    lesson = store.upserter.learn(Draft("Use pnpm, never npm")).id
    before = store.log.fingerprint() if is_asked_before else fingerprint(store.log.ids())
    with pytest.raises(InterruptedError), store.database.transaction():
        store.erasure.forget([lesson])
        assert store.log.fingerprint() == fingerprint(store.log.ids()) != before
        raise InterruptedError
    assert store.log.fingerprint() == before
    store.erasure.forget([lesson])
    assert store.log.fingerprint() == fingerprint(store.log.ids()) != before
