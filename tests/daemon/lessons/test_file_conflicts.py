import pytest

from reflectd.daemon.lessons.file_conflicts import FileConflicts
from tests.support.exchange import write
from tests.support.history import git, repository
from tests.support.stores import WEBSHOP, learned, new_store


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = repository(tmp_path_factory.mktemp("app"))
    for name in ("docs/old.md", "docs/kept.md", "scripts/kept.sh", "web/scripts/build.sh", "Makefile"):
        write(root / name, "check:\n")
    write(root / "web/package.json", '{"scripts": {"lint": "eslint"}}')
    write(root / ".gitignore", "/bin/\n")
    git(root, "add", ".")
    git(root, "commit", "-m", "Add files")
    git(root, "rm", "docs/old.md")
    return root


@pytest.mark.parametrize(
    ("title", "missing"),
    [
        ("Read docs/old.md before a release.", "docs/old.md"),
        ("Run `./scripts/seed.sh` before the tests", "./scripts/seed.sh"),
        ("Check types with `npm run typecheck`", "npm run typecheck"),
        ("Run migrations with make migrate", "make migrate"),
        ("Read docs/kept.md, then run scripts/kept.sh and scripts/build.sh", None),
        ("Run `npm run lint` and `make check`, and make sure that both pass", None),
        ("Write plans to docs/plan.md", None),
        ("Start the server with ./bin/server", None),
        ("Never run scripts/seed.sh", None),
        ("See https://example.com/docs/old.md and ~/scripts/seed.sh", None),
    ],
)
async def test_a_lesson_is_withheld_only_for_what_has_really_gone(checkout, title, missing):
    store = new_store()
    lesson = store.lessons.find(store.upserter.learn(learned(title, project=WEBSHOP)).id)
    conflicts = FileConflicts(store)
    assert await conflicts.without_outdated([lesson], WEBSHOP, str(checkout / "docs")) == ([] if missing else [lesson])
    assert [cited for _, cited in conflicts.outdated()] == ([missing] if missing else [])
