import pytest

from reflectd.daemon.rules.command_fixes import MAX_DISTANCE
from tests.support.learning import History
from tests.support.turns import command

NO_MODULE = "ModuleNotFoundError: No module named 'shop'"

# The failed command, its output, the command that worked, and the title.
PLAIN = [
    ("npm install", "npm error code EUNSUPPORTEDPROTOCOL", "pnpm install", "Use pnpm, never npm"),
    ("pip install six", "error: externally-managed-environment", "uv pip install six", "Run `pip` as `uv pip`"),
    ("sed -i s/a/b/ x", "sed: invalid command code x", "gsed -i s/a/b/ x", "Use gsed, never sed"),
    ("helm lint", "Error: pass --set", "helm lint --set tag=dev", "Run `helm lint` with --set tag=dev"),
    ("pytest tests", NO_MODULE, "PYTHONPATH=src pytest tests -q", "Run `pytest tests` with PYTHONPATH=src"),
    (
        "python -m unittest discover 2>&1 | tail -5",
        NO_MODULE,
        "export PYTHONPATH=lib && python -m unittest discover -v",
        "Run `python -m unittest` with PYTHONPATH=lib",
    ),
    ("make seed", "APP_ENV is not set", "env APP_ENV=test make seed", "Run `make seed` with APP_ENV=test"),
    (
        "npm run build",
        "FATAL ERROR: JavaScript heap out of memory",
        "NODE_OPTIONS=--max-old-space-size=4096 npm run build",
        "Run `npm run build` with NODE_OPTIONS=--max-old-space-size=4096",
    ),
    ("./ship", "API_TOKEN is required", "API_TOKEN=abc123def456 ./ship", "Run `./ship` with API_TOKEN set"),
    ("python app.py", "zsh: command not found: python", "python3 app.py", "Use python3, never python"),
    ("pytest -x", "bash: pytest: command not found", "uv run pytest -x", "Run `pytest` as `uv run pytest`"),
    ("rspec", "cannot load such file -- rails", "bundle exec rspec", "Run `rspec` as `bundle exec rspec`"),
    ("gradle test", "gradle: not found", "./gradlew test", "Use ./gradlew, never gradle"),
    (
        "docker-compose up -d",
        "docker-compose: command not found",
        "docker compose up -d",
        "Use docker compose, never docker-compose",
    ),
    ("mypy", "mypy: not found", ". .venv/bin/activate; mypy", "Run `source .venv/bin/activate` before `mypy`"),
    (
        "cargo test",
        "error: target `api` requires the features: `db`\nConsider enabling them by passing `--features`",
        "cargo test --features db",
        "Run `cargo test` with --features db",
    ),
    (
        "npx jest --testPathPattern=cart",
        "Unrecognized option testPathPattern",
        "npx jest --testPathPatterns=cart",
        "Run `npx jest` with --testPathPatterns, never --testPathPattern",
    ),
]
NO_FIX = [
    ("node app.js", "Error: listen EADDRINUSE", "PORT=3001 node app.js"),
    ("cargo build", "error[E0425]: no `x`", "CC=clang cargo build"),
    ("head a", "zsh: command not found: head", "/usr/bin/head a"),
    ("pytest", "1 failed", "pytest"),
    ("pytest", "1 failed", "pytest -k cart"),
    ("pytest", "1 failed", "uv run pytest"),
    ("cargo test", "run with RUST_BACKTRACE=1", "RUST_BACKTRACE=1 cargo test"),
    ("git push", "error: rejected, use --force", "git push --force"),
    ("git commit -m x", "hook failed, set HUSKY=0", "HUSKY=0 git commit -m x"),
    ("git commit -m x", "hook failed: SKIP", "SKIP=mypy git commit -m x"),
    ("npm install", "error: retry with --legacy-peer-deps", "npm install --legacy-peer-deps"),
    ("pip install x", "error: pass --break-system-packages", "pip install x --break-system-packages"),
    ("node a.js", "error: NODE_TLS_REJECT_UNAUTHORIZED", "NODE_TLS_REJECT_UNAUTHORIZED=0 node a.js"),
    ("make install", "make: not found", "sudo make install"),
    ("cat a.txt", "cat: a.txt: No such file", "cat b.txt"),
    ("tool 'unclosed", "error", "X=1 tool 'unclosed"),
]


async def lessons(bad, output, good):
    return await History().learn(command(bad, output, exit_code=1), command("ls"), command(good))


@pytest.mark.parametrize(("bad", "output", "good", "title"), PLAIN)
async def test_a_fix_that_the_error_points_at_is_active_at_once(bad, output, good, title):
    assert await lessons(bad, output, good) == {title: "active"}


@pytest.mark.parametrize(("bad", "output", "good"), NO_FIX)
async def test_one_retry_or_bypass_teaches_nothing(bad, output, good):
    assert await lessons(bad, output, good) == {}


async def test_a_failure_is_seen_through_a_pipe_and_its_error_is_the_body():
    history = History()
    await history.learn(command("pytest | tail", f"E\n{NO_MODULE}"), command("PYTHONPATH=. pytest | tail"))
    assert [lesson.body for lesson in history.lessons()] == [f"Otherwise it fails with: `{NO_MODULE}`"]


async def test_a_retry_that_fails_too_is_no_fix():
    assert not await History().learn(command("pytest", NO_MODULE, 1), command("PYTHONPATH=. pytest", NO_MODULE, 1))


async def test_a_much_later_success_is_no_fix():
    between = [command("ls")] * MAX_DISTANCE
    assert not await History().learn(command("pytest", NO_MODULE, 1), *between, command("PYTHONPATH=. pytest"))
