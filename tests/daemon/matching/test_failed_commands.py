import pytest

from reflectd.store.model.drafts import Draft
from tests.support.matching import rig

FAILS = "Otherwise it fails with: `{}`".format
LESSONS = {
    "uv": ("Run `pytest` as `uv run pytest`", FAILS("ModuleNotFoundError: No module named 'billing'")),
    "python": ("Use python3, never python", FAILS("bash: line 1: python: command not found")),
    "url": ("Run `alembic upgrade head` with DATABASE_URL set", FAILS("KeyError: 'DATABASE_URL'")),
    "cgo": ("Run `go build` with CGO_ENABLED=0", "The command failed otherwise."),
    "pnpm": ("Use pnpm, never npm", ""),
    "postgres": ("Integration tests need Postgres", "Start it with compose, or they fail with connection refused."),
    "peers": ("ERESOLVE means that the React versions differ", ""),
    "style": ("Name pytest tests for behaviour", "A failed test should explain the error."),
    "push": ("Never git push to main", ""),
}


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("pytest -q", "collecting\nE   ModuleNotFoundError: No module named 'billing'\n1 error", ["uv"]),
        ("cd api && pytest", "ModuleNotFoundError: No module named 'yaml'", ["uv"]),
        ("pytest", "ok\n" * 100_000 + "ModuleNotFoundError: No module named 'billing'", ["uv"]),
        ("uv run pytest", "ModuleNotFoundError: No module named 'yaml'", []),
        ("pytest -q", "FAILED tests/test_billing.py::test_total - AssertionError: 3 != 4", []),
        ("./report.py", "ModuleNotFoundError: No module named 'yaml'", []),
        ("python x.py", "/bin/sh: 1: python: not found", ["python"]),
        ("python3 x.py", "SyntaxError: invalid syntax", []),
        ("jq .", "bash: line 1: jq: command not found", []),
        ("./manage.py shell", "KeyError: 'DATABASE_URL'", ["url"]),
        ("alembic upgrade head", "KeyError: 'revision'", []),
        ("go build ./...", "exit status 1", ["cgo"]),
        ("CGO_ENABLED=0 go build ./...", "exit status 1", []),
        ("go test ./...", "FAIL", []),
        ("npm install", "npm error Cannot read properties of null", ["pnpm"]),
        ("pnpm install", "fetch failed", []),
        ("yarn", "error code ERESOLVE", ["peers"]),
        ("make check", "psycopg.OperationalError: port 5432 failed: Connection refused", ["postgres"]),
        ("git status", "fatal: not a git repository", []),
        ("cat notes", "cat: notes: No such file or directory", []),
        ("echo 'unclosed", "", []),
        ("", "\ud83d", []),
    ],
    ids=lambda value: ascii(value)[:30],
)
async def test_a_failure_gets_only_the_fix_that_speaks_of_it(store, tmp_path, command, output, expected):
    names = {store.upserter.learn(Draft(*text)).id: name for name, text in LESSONS.items()}
    async with rig(store, tmp_path) as running:
        match = await running.matcher.match_failure(command, output, None)
        assert [names[pointer.id] for pointer in match.pointers] == expected
        assert (await running.matcher.match_failure(command, output, None, names)).pointers == []
