import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from reflectd.config.policy import Policy
from reflectd.daemon.lessons.explanation import terms
from reflectd.store.model.events import Action
from reflectd.store.model.strength import Life, steps

days = st.integers(0, 60)


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.tuples(days, st.sampled_from(Action)), max_size=30), st.sets(days), st.sampled_from([0.1, 1, 7]))
@example([(0, Action.NOT_USEFUL), (1, Action.NOT_USEFUL), (2, Action.USEFUL)], set(), 1)
def test_the_terms_add_up_to_the_strength(events, active_days, decay):
    policy = Policy(decay_per_day=decay)
    walk = list(steps(Life(0, False, events, sorted(active_days)), policy, 60))
    amounts = [float(found[1]) for line in terms(walk, policy) if (found := re.search(r": ([-+][\d.]+)\.$", line))]
    assert policy.base_strength + sum(amounts) == pytest.approx(walk[-1].strength)
