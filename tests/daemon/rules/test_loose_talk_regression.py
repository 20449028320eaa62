"""A regression test on chatty, model-written prompts that the rules were tuned on. Only active lessons count."""

import pytest

from tests.support.learning import rules_in

# Each prompt, and a word that its active title must hold.
DURABLE = {
    "ugh you used pip again. this project is on poetry, always use poetry add": "poetry add",
    "please don't add Co-Authored-By lines to commits": "Co-Authored-By",
    "We deploy with flyctl, never through the dashboard.": "flyctl",
    "Just so you know, we always rebase feature branches instead of merging main in": "ebase",
    "For this repo always run `bundle exec rspec`, plain rspec picks the wrong gems": "bundle exec",
    "don't use `any` in typescript, ever": "`any`",
    "NEVER run migrations against the production database": "production",
    "that worked. one thing tho - never use unwrap() in library code": "unwrap()",
    "Rule: every new endpoint needs an integration test": "integration test",
    "i want all commit messages in lowercase from now on": "lowercase",
    "remember to always source .envrc before running terraform": ".envrc",
    "No. We don't commit directly to develop, open a PR.": "develop",
    "stop using print for debugging, use the logger": "print",
    "Always respond in Spanish": "Spanish",
    "In this codebase we use pathlib instead of os.path": "pathlib",
    "can you make sure you never log access tokens": "access tokens",
    "Do NOT edit anything in src/generated, it gets overwritten by codegen": "src/generated",
    "it's bun, not node. always use bun to run scripts": "bun",
    "next time run the type checker before you say you're done": "type checker",
    "Branch names should always start with feat/ or fix/": "feat/",
    "use pnpm not npm": "pnpm",
    "A few conventions:\n1. Use snake_case for column names\n2. Keep handlers thin": "snake_case",
    "btw I prefer small commits, so always commit after each passing test": "ommit after",
    "Every time you add a dependency, update THIRD_PARTY.md": "THIRD_PARTY.md",
    "never ever put secrets in docker-compose.yml!!!": "secrets",
    "Tests go in __tests__ next to the source file, always": "__tests__",
    "wrong package manager, we're using yarn berry in this repo": "yarn",
    "You keep forgetting to run swiftlint. Always run it before committing.": "swiftlint",
    "our team never uses default exports": "default exports",
    "as a rule, avoid inheritance in the domain layer": "inheritance",
    "Always ask before deleting files": "deleting files",
    "do not use mocks in integration tests, we got burned by that last quarter": "mocks",
    "hey, quick note: we never use relative imports in this package": "relative imports",
    "dont commit unless i ask you to": "unless",
    "Make it a habit to run go vet after changes": "go vet",
    "never git add -A, stage files by name": "git add -A",
    "We use Tailwind for styling here so don't write custom CSS": "Tailwind",
    "in this repo, tests are run with `tox -e py311`, not pytest directly": "tox",
    "Verwende niemals var, sondern const": "var",
    "A partir de ahora escribe los commits en inglés": "commits",
    "不要用 npm，以后都用 pnpm": "pnpm",
}

PASSING = [
    "the cron job should never overlap, can you add a lock",
    "always show the scrollbar on the sidebar",
    "never return null from getUser, throw instead. update the callers too",
    "don't run the tests, I'll do it",
    "don't add tests for this",
    "no don't push, I'm still reviewing",
    "use the staging url instead of localhost and try again",
    "we use this in three places so be careful",
    "we're on the wrong branch",
    "we are using too much memory here",
    "in the future we might move to graphql",
    "In the future the API will return a cursor, so leave room for it",
    "going forward with option B",
    "remember the bug from yesterday? it's back",
    "Remember to bump the version",
    "I always forget how this works",
    "it never finishes, just spins",
    "always true? that condition looks off",
    "stop running the dev server",
    "I prefer the second one",
    "I prefer blue over green for the header",
    "no errors in the console now",
    "no, we run into the same error",
    "Review the diff. Do not modify files. Never include praise. Always cite line numbers.",
    "make the cache never expire and always refresh on login",
    "write a test that checks we never send duplicate emails",
    "the linter complains: never use console.log",
    "Add to the FAQ: Always back up your data before upgrading",
    "tests should pass now",
    "When the user clicks save, always validate the form first",
    "I told you to fix the header",
    "next time it crashes, grab the stack trace",
    "search for TODO in all repos",
    "bump lodash in all our projects",
    "we keep getting timeouts here",
    "no, we write to the wrong bucket",
    "always pass the id to the child component",
    "all tests must pass before you finish",
    "keep in mind I'm new to rust",
]


def active_titles(text):
    return [title for state, title in rules_in(text) if state == "active"]


@pytest.mark.parametrize(("text", "word"), DURABLE.items())
def test_a_durable_instruction_is_active(text, word):
    assert any(word in title for title in active_titles(text))


@pytest.mark.parametrize("text", PASSING)
def test_talk_about_the_task_at_hand_is_not_active(text):
    assert active_titles(text) == []
