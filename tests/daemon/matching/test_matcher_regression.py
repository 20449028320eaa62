"""A regression test on the model-written lessons and prompts that the matcher's thresholds were tuned on."""

from tests.benchmarks.recall import own_set, rates, reflect, reflectd
from tests.support.embedding import real_model


async def test_keywords_are_precise_on_coding_prompts(tmp_path):
    lessons, prompts = own_set()
    hits, false = rates(prompts, (await reflectd(lessons, prompts, tmp_path))[0])
    assert hits >= 0.7
    assert false <= 0.2


async def test_the_model_finds_more_than_one_vector_over_a_fixed_floor(tmp_path):
    lessons, prompts = own_set()
    hits, false = rates(prompts, (await reflectd(lessons, prompts, tmp_path, real_model()))[0])
    assert hits > max(0.75, rates(prompts, (await reflect(lessons, prompts, real_model()))[0])[0])
    assert false <= 0.1
