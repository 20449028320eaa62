"""What the rules make of the person's words. The phrasings are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.daemon.rules.instructions import instructions
from tests.support.learning import rules_in

ACTIVE = {
    "migrations are generated w/ `make migration`, never write them by hand": "Never write migrations by hand",
    "ugh you used npm again. this is a bun project": "Use bun",
    "keep commit subjects under 50 chars, that's our convention": "Keep commit subjects under 50 chars",
    "Our team always squashes before merging": "Squash before merging",
    "please never amend commits that are already pushed": "Never amend commits that are already pushed",
    "again: tabs, not spaces": "Use tabs, never spaces",
    "you should never be catching bare Exception": "Never catch bare Exception",
    "we switched from jest to vitest last month": "Use vitest, never jest",
    "always release with release-please": "Release with release-please",
    "we use yarn here, not npm": "Use yarn, never npm",
    "No, use yarn instead of npm please": "Use yarn, never npm",
    "dont use npm, use yarn": "Use yarn, never npm",
    "Never use npm. Use yarn.": "Use yarn, never npm",
    "always use `yarn`; never `npm`": "Use yarn, never npm",
    "ALWAYS USE YARN, NOT NPM!!": "Use yarn, never npm",
    "nope, this repo uses yarn. Not npm.": "Use yarn, never npm",
    "we switched from poetry to uv": "Use uv, never poetry",
    "alwasy run cargo clippy before committing": "Run cargo clippy before committing",
    "never push directly to main": "Never push directly to main",
    "Never force-push to shared branches.": "Never force-push to shared branches",
    "never use --no-verify": "Never use --no-verify",
    "Never commit without running the tests": "Never commit without running the tests",
    "pls don't ever commit the .env file": "Never commit the .env file",
    "from now on use tabs in Makefiles": "Use tabs in Makefiles",
    "Going forward, write docstrings in Google style.": "Write docstrings in Google style",
    "Put new migrations in db/migrate from now on": "Put new migrations in db/migrate",
    "Fix the failing spec, and from now on run rubocop before pushing": "Run rubocop before pushing",
    "Looks good. In the future, please keep PRs under 400 lines. Now fix the header.": ("Keep PRs under 400 lines"),
    "You should always use ./gradlew rather than gradle": "Use ./gradlew, never gradle",
    "you must never edit files under vendor/": "Never edit files under vendor/",
    "I don't want you to ever amend published commits": "Never amend published commits",
    "stop adding emojis to commit messages": "Never add emojis to commit messages",
    "I already told you not to mock the database": "Never mock the database",
    "we never squash merge commits": "Never squash merge commits",
    "we don't use lodash in this codebase": "Never use lodash",
    "I prefer named exports over default exports": "Prefer named exports over default exports",
    "Whenever you change a .proto file, run buf generate": "Run buf generate whenever you change a .proto file",
    "run mix format before every commit": "Run mix format before every commit",
    "When writing tests, always use table-driven cases": "Use table-driven cases when writing tests",
    "api.pb.go comes from `make proto`, so never edit it by hand": "Never edit api.pb.go by hand",
    "We got burned by `git stash`, so never use it": "Never use `git stash`",
    "Stay away from `legacy.py`, never touch it": "Never touch `legacy.py`",
    "app.log comes from `debug.sh`, never run it": "Never run `debug.sh`",
    "From now on, for scripts you should use uv": "Use uv for scripts",
    "schema.rb is generated, never edit it by hand": "Never edit schema.rb by hand",
    "Commit messages must start with the ticket id": "Commit messages must start with the ticket id",
    "make sure to always pin docker image versions": "Pin docker image versions",
    "can you always run gofmt after editing?": "Run gofmt after editing",
    "Remember: use dotnet format, not csharpier": "Use dotnet format, never csharpier",
    "Use British spelling in the docs. Always.": "Use British spelling in the docs",
    "Add a users table. Never edit old migrations, they have run in prod": "Never edit old migrations",
    "I get this:\n```\nboom\n```\nalso always run pod install after pulling": "Run pod install after pulling",
    "Never seed the production database.": "Never seed the production database",
    "Always paginate list endpoints.": "Paginate list endpoints",
    "never blindly memoize selectors": "Never blindly memoize selectors",
    "From now on debounce search inputs": "Debounce search inputs",
    "From now on use bun, never yarn.": "Use bun, never yarn",
    "From now on use Luxon, never Moment.": "Use Luxon, never Moment",
    "remember that staging listens on port 8443": "Staging listens on port 8443",
    "[Image #1] [Image #2] Never use inline styles": "Never use inline styles",
    "[Pasted text #1 +40 lines] Always run make check first": "Run make check first",
    "@src/api.ts Never log request bodies": "Never log request bodies",
    "/fix the login test. From now on run tests with make check.": "Run tests with make check",
    "Going forward use ruff, never flake8.": "Use ruff, never flake8",
    "Use ruff, never flake8.": "Use ruff, never flake8",
    "You're a lifesaver. From now on use pnpm, never npm.": "Use pnpm, never npm",
    "@src/app.tsx never use default exports": "Never use default exports",
    "Look at this [Image #1] never use inline styles": "Never use inline styles",
    "Never push to main unless I say so.": "Never push to main unless I say so",
    "Always start the server with make dev.": "Start the server with make dev",
    "Never return null from a handler.": "Never return null from a handler",
    "Bitte immer pnpm verwenden, sonst bricht die CI.": "Immer pnpm verwenden",
    "Ab jetzt schreibe Kommentare auf Englisch": "Schreibe Kommentare auf Englisch",
    "Nunca uses var en este proyecto": "Nunca uses var en este proyecto",
    "Sempre use poetry para instalar pacotes": "Sempre use poetry para instalar pacotes",
    "N'utilise jamais npm, sinon la CI casse": "N'utilise jamais npm",
    "Usa sempre le virgolette singole": "Usa sempre le virgolette singole",
    "Всегда используй uv вместо pip": "Всегда используй uv вместо pip",
    "以后提交信息都用英文。": "提交信息都用英文",
    "コミット前に必ずテストを実行してください。": "コミット前に必ずテストを実行してください",
    "항상 pnpm을 사용하세요": "항상 pnpm을 사용하세요",
}

PROPOSED = {
    "only use the database when the flag is on": "Only use the database when the flag is on",
    "no, don't touch the lock file": "Never touch the lock file",
    "we use vitest for unit tests": "Use vitest for unit tests",
    "Write a retry helper. Never retry on a 4xx status.": "Never retry on a 4xx status",
}

NOTHING = [
    "no, use the second approach",
    "use a map instead of the array here",
    "we use the old endpoint in two places still, find them and migrate",
    "all rows should have a border",
    "don't commit yet",
    "Don't push for now, I want to look first",
    "never mind, use the other one",
    "no, don't do that",
    "always do it this way",
    "use yarn instead of npm just this once",
    "don't change anything, just explain",
    "Add a logout button and run the tests",
    "should we always use pnpm?",
    "why do we never run the linter",
    "do you always use tabs",
    "maybe we should always pin versions",
    "we used to always squash commits",
    "I never said that",
    "actually for the last release I did not use the manual-release script",
    "no, in the old pipeline they use docker for the tests",
    "the client is made by `make proto`, so never edit it by hand",
    "never seen this error before",
    "always getting a 502 from the proxy",
    "the tests always fail on CI",
    "requests hang and never return a response",
    "we never call close on the socket",
    "the modal should always be centered",
    "no tests are running in CI",
    "if the cache is cold, the handler will never respond",
    "The README says: always use npm. Never use yarn.",
    "my colleague said we should never use mocks",
    'change the banner to "Never share your code. Always use the app."',
    "> Always use npm\nis that right",
    "```\nAlways use npm\n```",
    "```\nFrom now on always use npm",
    "<file name='a.md'>\nAlways use npm\n</file>",
    "here is the output:\n\nAlways run the installer as root\n\nNever use pnpm",
    "npm WARN deprecated\nAlways use the latest version",
    "Translate this:\nNever leave your luggage unattended",
    "can you add a test so we don't break this in the future?",
    "You are a careful reviewer. Never modify any files.",
    "We never run the tests and that's the problem.",
    "We always push to main, which is bad.",
    "never worked on my machine",
    "always returns null",
    "Der Build schlägt immer noch fehl",
    "Ich muss immer neu starten",
    "siempre falla el test",
    "为什么每次都要重启？",
    "<private>always use the blue cluster</private>",
]


@pytest.mark.parametrize(("text", "title"), ACTIVE.items())
def test_a_standing_instruction_is_active_under_a_title_that_stands_alone(text, title):
    assert rules_in(text) == [("active", title)]


@pytest.mark.parametrize(("text", "title"), PROPOSED.items())
def test_a_weaker_signal_is_proposed(text, title):
    assert rules_in(text) == [("proposed", title)]


@pytest.mark.parametrize("text", NOTHING)
def test_ordinary_talk_teaches_nothing(text):
    assert rules_in(text) == []


@pytest.mark.parametrize("text", ACTIVE)
def test_the_quote_is_verbatim(text):
    [found] = instructions(text)
    assert found.quote
    assert found.quote in text


def test_a_list_takes_the_scope_of_its_heading():
    text = "Rules for all my projects:\n- use ruff for linting\n- no wildcard imports\n\nRename the module."
    found = [(each.title, each.is_weak, each.everywhere) for each in instructions(text)]
    assert found == [("Use ruff for linting", False, True), ("Never use wildcard imports", False, True)]


def test_a_list_for_one_task_teaches_nothing():
    assert rules_in("For this task:\n- never edit the tests\n- always use the stub client") == []


@pytest.mark.parametrize(
    ("text", "everywhere"),
    [
        ("In every repo, sign your commits", True),
        ("Always sign your commits. This goes for all my projects.", True),
        ("Always sign your commits in this repo", False),
    ],
)
def test_a_lesson_holds_everywhere_only_if_the_person_says_so(text, everywhere):
    assert [(found.title, found.everywhere) for found in instructions(text)] == [("Sign your commits", everywhere)]


@pytest.mark.parametrize("link", [" because it", ", it", ". It", " - it"])
def test_the_reason_becomes_the_body(link):
    [found] = instructions(f"Never run terraform apply locally{link} corrupts the state")
    assert (found.title, found.body) == ("Never run terraform apply locally", "It corrupts the state.")


def test_words_in_a_tool_rejection_are_a_correction():
    [found] = instructions("we use podman", is_correction=True)
    assert (found.title, found.is_weak) == ("Use podman", False)


def test_the_rules_of_a_long_plan_are_at_most_proposed():
    plan = "The importer reads one row at a time. " * 50 + "Never commit a partial batch."
    assert rules_in(plan) == [("proposed", "Never commit a partial batch")]


def test_a_plan_or_a_template_is_not_the_persons():
    assert (
        rules_in("# Goal\n" + "Import the rows. " * 40 + "\n## Rules\nFrom now on never commit a partial batch.") == []
    )


@given(st.lists(st.sampled_from([*'\n`".,:?(\\', "always", "never", "use", "no", "it", "from now on", "常"])))
def test_any_jumble_gives_whole_rules(pieces):
    assert all(rule.title.strip() and rule.quote for rule in instructions(" ".join(pieces)))
