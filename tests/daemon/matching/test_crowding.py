import math

import pytest

from reflectd.daemon.matching.crowding import NEUTRAL_RIVALS, crowding
from reflectd.store.model.drafts import Draft
from tests.support.embedding import real_model
from tests.support.matching import rig

CROWD = 1_000
LESSONS = {
    "Mirror a repository to a second host": "Every branch, tag and commit is copied by one push.",
    "Fossil: record a commit": "Choose the branch with an option.",
    "Sign every commit before you push the branch": "",
    "Rotate the Grafana token each quarter": "",
}


@pytest.mark.parametrize("rivals", [25, NEUTRAL_RIVALS])
def test_only_their_number_counts_among_few_lessons(rivals):
    assert crowding(rivals, 0.9, 8, 0) == crowding(rivals, 0, 1, 3) == math.log(rivals / NEUTRAL_RIVALS)


def test_jargon_and_length_make_a_crowd_count_for_more_and_a_title_for_less():
    plain = crowding(CROWD, 0, 1, 0)
    assert crowding(CROWD, 0.2, 1, 0) > plain
    assert crowding(CROWD, 0, 4, 0) > plain == crowding(CROWD, 0, 0.2, 0)
    assert 0 < crowding(CROWD, 0, 1, 100) < plain
    assert crowding(CROWD, 1, 100, 0) <= 3 * plain


@pytest.mark.parametrize("mode", ["keyword", "embedding"])
async def test_in_a_crowd_jargon_alone_draws_no_lesson_unless_it_is_the_subject(store, tmp_path, mode):
    for number in range(CROWD):
        store.upserter.learn(Draft(f"Shelf s{number}", ""))
    for title, body in LESSONS.items():
        store.upserter.learn(Draft(title, body))
    async with rig(store, tmp_path, embed_model_dir=str(real_model()) if mode == "embedding" else "") as running:
        if mode == "embedding":
            await running.embedded(seconds=120)
        assert await running.titles("which commit on this branch broke the agent's session test?") == []
        assert (await running.titles("commit and push the branch"))[0] == "Sign every commit before you push the branch"
        assert await running.titles("the grafana token expired, fix it and commit") == [
            "Rotate the Grafana token each quarter"
        ]
