import pytest

from reflectd.daemon.formats.instruction_file import read_instruction_file
from reflectd.daemon.formats.rule_lists import listed_rules


@pytest.mark.parametrize(
    ("text", "title", "body"),
    [
        ("# Don'ts\n- Commit the lock file", "Avoid: Commit the lock file", ""),
        ("## ❌ Things to avoid\n- Global mutable state", "Avoid: Global mutable state", ""),
        ("## Anti-patterns\n- Catching every exception", "Avoid: Catching every exception", ""),
        ("## Do NOT\n### Git\n1. Rebase shared branches", "Never rebase shared branches", ""),
        ("## Never do these\n- Don't edit vendor/", "Don't edit vendor/", ""),
        ("**Never:**\n- Push to main\n  It is protected.", "Never push to main", "It is protected."),
        ("## Never commit\n- `.env` files", "Never commit `.env` files", ""),
        ("## When releasing\n- Tag first", "When releasing: Tag first", ""),
        ("## Billing worker\n- Needs Redis 7", "Billing worker: Needs Redis 7", ""),
        ("## Billing worker\n- Restart after a deploy", "Restart after a deploy", "Listed under “Billing worker”."),
        ("## Never do these\n## Commands\n- Run make", "Run make", ""),
        ("**Never do these**\n\n- Drop tables", "Never drop tables", ""),
        ("## 3. Critical: never do these in production\n- Run seeds.", "Never run seeds in production", ""),
        ("## Things I must never do\n- Run seeds", "Never run seeds", ""),
        ("## Forbidden commands\n- Use yarn", "Avoid: Use yarn", ""),
        ("## 禁止事项\n- 直接推送", "Avoid: 直接推送", ""),
        ("## Common mistakes\n- Run seeds twice", "Common mistakes: Run seeds twice", ""),
        ("## How to avoid timeouts\n- Warm the cache", "How to avoid timeouts: Warm the cache", ""),
        ("## Don't forget\n- Tag first", "Tag first", "Listed under “Don't forget”."),
        ("**Never push to main.**", "**Never push to main.**", ""),
        ("## ⚠️ सेवा ⚠️\n- Needs Redis 7", "सेवा: Needs Redis 7", ""),
        ("## Cafe\u0301:\n- Needs Redis 7", "Cafe\u0301: Needs Redis 7", ""),
        ("# Shop\n- Run make", "Run make", ""),
    ],
)
def test_an_item_keeps_the_sense_of_its_headings(text, title, body):
    assert [(rule.title, rule.body) for rule in listed_rules(text)] == [(title, body)]


def test_steps_and_code_stay_with_what_introduces_them():
    rules = list(listed_rules("To release:\n1. Tag\n2. Push\n\nBuild with:\n```\n# a comment\n- no bullet\n```"))
    assert [(rule.title, rule.line) for rule in rules] == [("To release:", 1), ("Build with:", 5)]


@pytest.mark.parametrize(
    ("front", "only_for"),
    [
        ("globs: *_test.go,*.{ts,tsx}\nalwaysApply: false", "*_test.go, *.{ts,tsx}"),
        ('paths:\n  - "src/**"', "src/**"),
        ("globs: *.go\nalwaysApply: true", ""),
        ("description: Tests\nglobs:", ""),
    ],
)
def test_front_matter_says_which_files_a_rule_is_about(front, only_for):
    file = read_instruction_file(f"---\n{front}\n---\n<!-- a note -->\n- Use tables\n\n@more.md and `@not.md`")
    assert (file.only_for, file.imports) == (only_for, ["more.md"])
    assert (file.rules[0].title, file.rules[0].line) == ("Use tables", front.count("\n") + 5)


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "text", ["## " + "misc" * 40 + "!x\n- a", "## a" + "-" * 90_000 + "b\n- a", "<!--" * 60_000], ids=len
)
def test_no_file_takes_long(text):
    assert len(read_instruction_file(text).rules) <= 1
