import pytest

from reflectd.store.model.drafts import Draft
from reflectd.store.usage.strength_cache import LIVE
from tests.support.embedding import real_model
from tests.support.matching import rig
from tests.support.stores import LEDGER, WEBSHOP, learned


def add(store, title, body="", project=None):
    return store.upserter.learn(Draft(title, body, project)).id


@pytest.fixture(params=["keyword", "embedding"])
def mode(request, server):
    return {"embed_url": server.url} if request.param == "embedding" else {}


async def test_a_match_sees_the_project_global_and_shared_lessons_and_no_hidden_ones(store, tmp_path, mode):
    hidden, old_webshop = "c" * 16, "d" * 16
    for project, name in {WEBSHOP: "webshop", LEDGER: "ledger", hidden: "secret", old_webshop: "shop"}.items():
        store.projects.register(project, name)
    places = {"own": WEBSHOP, "global": None, "alias": old_webshop, "shared": LEDGER, "foreign": LEDGER, "off": hidden}
    ids = {name: add(store, f"Terraform plan {name}", project=project) for name, project in places.items()}
    store.upserter.learn(learned("Terraform plan proposed", state="proposed"))
    store.projects.alias(old_webshop, WEBSHOP)
    for name in ("shared", "off"):
        store.editor.mark(ids[name], "pin")
    async with rig(store, tmp_path, disabled_projects=("secret",), **mode) as running:
        running.services.shared.current()
        titles = await running.titles("terraform plan", WEBSHOP, limit=10, is_patient=True)
        assert titles[0] == "Terraform plan shared"
        assert sorted(title.split()[-1] for title in titles) == ["alias", "global", "own", "shared"]
        for project in (None, hidden):
            assert await running.titles("terraform plan", project) == ["Terraform plan shared", "Terraform plan global"]


async def test_excluded_lessons_count_as_over_the_floor_and_nothing_is_recorded(store, tmp_path, mode):
    ids = [add(store, f"Terraform plan for {name}") for name in ("dns", "vpc", "iam", "queues", "buckets")]
    records = list(store.log.ids())
    async with rig(store, tmp_path, **mode) as running:
        match = await running.matcher.match("terraform plan", None, exclude=ids[:1], is_patient=True)
    assert (len(match.pointers), match.over_floor, match.degraded) == (3, 5, not mode)
    assert all(pointer.id != ids[0] and (pointer.score is None) == (not mode) for pointer in match.pointers)
    assert list(store.log.ids()) == records


@pytest.mark.parametrize("prompt", ["ok, continue", "yes please, go ahead", "", "?!", '" OR * NEAR(', "\ud83d", "\0"])
async def test_a_prompt_without_a_subject_gets_nothing(store, tmp_path, mode, prompt):
    add(store, "Continue")
    add(store, "Ok, go ahead and continue after a failed step")
    async with rig(store, tmp_path, **mode) as running:
        assert await running.titles(prompt, is_patient=True) == []


async def test_the_query_is_cut(store, tmp_path, mode):
    add(store, "Terraform plan")
    async with rig(store, tmp_path, match_query_max_chars=14, **mode) as running:
        assert await running.titles("terraform plan" + " zebra" * 100_000) == ["Terraform plan"]
        assert await running.titles("zebras gallop: terraform plan") == []


@pytest.mark.parametrize("others", [0, 2, 300])
async def test_keywords_need_a_telling_word_in_a_store_of_any_size(store, tmp_path, others):
    for number in range(others):
        add(store, f"Service s{number} reads its file from the shared volume")
    async with rig(store, tmp_path) as running:
        assert await running.titles("install lodash with pnpm") == []
        lesson = add(store, "Use pnpm to add a package")
        assert await running.titles("install lodash with pnpm") == ["Use pnpm to add a package"]
        assert await running.titles("add a file and use it") == []
        store.editor.edit(lesson, project=LEDGER)
        assert await running.titles("install lodash with pnpm") == []


async def test_keywords_match_text_without_spaces(store, tmp_path):
    add(store, "数据库迁移之前先备份")
    async with rig(store, tmp_path) as running:
        assert await running.titles("帮我写一个数据库迁移") == ["数据库迁移之前先备份"]
        assert await running.titles("好的，继续") == []


async def test_search_adds_lessons_that_are_close_in_meaning(store, tmp_path, server):
    foreign, own = add(store, "Repair car", project=LEDGER), add(store, "Repair car today", project=WEBSHOP)
    worded = add(store, "The automobile museum shuts on every second Monday of winter")
    add(store, "Water plants")
    async with rig(store, tmp_path, embed_url=server.url) as running:
        found = await running.matcher.search("mend automobile", LIVE, 10, WEBSHOP)
    assert sorted(found) == sorted([own, foreign, worded])
    assert found.index(own) < found.index(foreign)


async def test_an_english_model_is_not_asked_about_other_scripts(store, tmp_path):
    add(store, "Перед миграцией сделай резервную копию")
    async with rig(store, tmp_path, embed_model_dir=str(real_model())) as running:
        await running.embedded()
        assert await running.titles("какая завтра погода в городе") == []
        assert len(await running.titles("сделай резервную копию")) == 1
