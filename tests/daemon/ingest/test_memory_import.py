import json
import time

import pytest

from reflectd.config.settings import Settings, Sources
from reflectd.daemon.ingest.memory_import import MemoryImporter
from reflectd.daemon.ingest.pipeline import IngestPipeline
from tests.support.exchange import Desk, write
from tests.support.history import Transcript, install, repository
from tests.support.learning import no_embedder
from tests.support.stores import Clock


class Home(Desk):
    def __init__(self, path):
        super().__init__(Clock(time.time() + 60))
        self.path = path
        self.checkout = repository(path / "shop", "git@example.com:dev/webshop.git")
        self.transcript = Transcript(path, self.checkout).person("hello")
        self.folder = self.transcript.path.parent / "memory"

    def remember(self, description, body="Because.", kind="feedback", name="a.md", origin="", folder=None):
        metadata = f"metadata:\n  type: {kind}\n  originSessionId: {origin}"
        return write(
            (folder or self.folder) / name, f"---\nname: a\ndescription: {description}\n{metadata}\n---\n{body}"
        )

    async def run(self, *paths, excluded=(), history=True):
        settings, environment = Settings(sources=Sources(excluded)), {"HOME": str(self.path)}
        if history:
            await IngestPipeline(self.store, settings, environment, no_embedder).run()
        return await MemoryImporter(self.store, settings, environment).run(list(map(str, paths)))


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


async def test_a_memory_is_a_lesson_of_its_project_and_is_read_once(home):
    home.remember("Deploys: only from main")
    home.remember("Is a nurse", kind="user", name="b.md")
    report = await home.run()
    assert (len(report.learned), len(report.proposed)) == (1, 1)
    assert home.column("status") == {"Deploys: only from main": "active", "Is a nurse": "proposed"}
    assert set(home.column("project").values()) == {"webshop"}
    assert (await home.run()).files == 0


async def test_an_edited_file_updates_its_lesson_until_a_person_edits_that(home):
    home.remember("First")
    (lesson,) = (await home.run()).learned
    home.remember("Second wording", "More.")
    assert (await home.run()).updated == 1
    assert home.column("id") == {"Second wording": lesson}
    assert not home.store.lessons.find(lesson).content.touched
    home.store.editor.edit(lesson, body="Mine.")
    home.remember("Third")
    await home.run()
    assert home.column("body") == {"Second wording": "Mine."}


async def test_a_forgotten_memory_stays_forgotten_when_its_file_changes(home):
    home.remember("Zanzibar is the staging host", name="zanzibar.md")
    home.store.erasure.forget((await home.run()).learned)
    for description in ("Staging has moved", "Staging has moved again"):
        home.remember(description, name="zanzibar.md")
        await home.run()
    assert home.lessons() == {}
    assert "zanzibar" not in str(home.store.database.rows("SELECT * FROM memo")).lower()


async def test_a_forgotten_fact_stays_forgotten_but_a_new_one_in_its_place_is_learned(home):
    write(home.folder / "MEMORY.md", "- The staging host is called Zanzibar")
    home.store.erasure.forget((await home.run()).learned)
    write(home.folder / "MEMORY.md", "- Lint before pushing\n- The new staging host is called Zanzibar")
    await home.run()
    assert list(home.lessons()) == ["Lint before pushing"]


INDEX = """# Memory

- [Style](style.md) — commit style
- Debugging: see [notes](debugging.md)
- Tests need Redis on port 6390
  - started by `make services`
- The API is generated, as [this](https://example.com/a.md) explains

To release, run:
```
# from main

make release
```

## User
- Works from Lisbon
"""


async def test_the_index_gives_its_facts_but_not_its_links(home):
    write(home.folder / "MEMORY.md", INDEX)
    await home.run()
    assert home.column("body") == {
        "Tests need Redis on port 6390": "- started by `make services`",
        "The API is generated, as [this](https://example.com/a.md) explains": "",
        "To release, run:": "```\n# from main\n\nmake release\n```",
        "Works from Lisbon": "",
    }
    assert home.column("status")["Works from Lisbon"] == "proposed"
    before = home.column("id")

    edited = INDEX.replace("- Tests need Redis on port 6390", "- Lint before pushing\n- Tests need Redis on port 6400")
    write(home.folder / "MEMORY.md", edited.replace("Works from Lisbon", "Prefers short answers"))
    await home.run()

    after = home.column("id")
    assert after["Tests need Redis on port 6400"] == before["Tests need Redis on port 6390"]
    assert after.keys() - before.keys() == {
        "Tests need Redis on port 6400",
        "Lint before pushing",
        "Prefers short answers",
    }
    assert "Works from Lisbon" in after


async def test_what_the_rules_learned_in_the_same_conversation_counts_once(home):
    home.transcript.person("Always use pnpm instead of npm in this repo.")
    home.remember("Use pnpm rather than npm for packages", origin=home.transcript.id)
    home.remember("Staging is reset on Mondays", origin=home.transcript.id, name="b.md")
    assert (await home.run(history=False)).files == 0
    await home.run()
    (pnpm,) = (lesson for title, lesson in home.lessons().items() if "pnpm" in title)
    assert (pnpm["provenance"]["method"], pnpm["strength"]) == ("rules", 30)
    assert "Staging is reset on Mondays" in home.lessons()


async def test_the_recorded_memory_makes_no_duplicate(home):
    install("claude-code-2.1.358", home.path)
    assert (await home.run()).files == 2
    assert [strength for title, strength in home.column("strength").items() if "Conventional" in title] == [30]


@pytest.mark.parametrize("transcripts_are_gone", [False, True])
@pytest.mark.parametrize("name", ["webshop", "~/shop"])
async def test_an_excluded_project_is_not_read_until_it_no_longer_is(home, name, transcripts_are_gone):
    home.remember("Secret plan")
    if transcripts_are_gone:
        home.transcript.path.unlink()
        home.folder.parent.rename(home.folder.parent.with_name(home.folder.parent.name.replace("_", "-")))
    await home.run(excluded=(name,))
    assert home.lessons() == {}
    await home.run()
    assert home.column("project") == {"Secret plan": "webshop"}


async def test_moved_and_given_folders_are_read(home):
    write(home.path / ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/all"}))
    write(home.checkout / ".claude/settings.local.json", json.dumps({"autoMemoryDirectory": "~/one"}))
    home.remember("From a conversation", origin=home.transcript.id, folder=home.path / "all")
    home.remember("From nowhere", name="b.md", folder=home.path / "all")
    home.remember("Of one project", folder=home.path / "one")
    write(home.path / "given/MEMORY.md", "- Given by path")
    await home.run()
    await home.run(home.path / "given")
    assert home.column("project") == {
        "From a conversation": "webshop",
        "From nowhere": None,
        "Of one project": "webshop",
        "Given by path": None,
    }


async def test_a_bad_file_is_reported_once_and_stops_no_other(home):
    bad = write(home.folder / "0.md", "---\nname: cut off")
    home.remember("Good")
    (failure,) = (await home.run()).failures
    assert failure.startswith(f"{bad}, line 1")
    assert list(home.lessons()) == ["Good"]
    assert (await home.run()).failures == []
