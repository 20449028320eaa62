import pytest

from reflectd.daemon.text.comparison import Relation, RuleIndex, compare, contradicts, violates


@pytest.mark.parametrize(
    ("a", "b", "opposed"),
    [
        ("Use pnpm, never npm", "Use npm, not pnpm", True),
        ("Use pnpm, never npm", "Use yarn", True),
        ("Use lodash", "Never use lodash", True),
        ("Squash commits before merging", "Don't squash commits before merging", True),
        ("Indent with tabs, not spaces", "Indent with spaces", True),
        ("Prefer classes over hooks", "Prefer hooks over classes", True),
        ("Run `make` with ENV=dev", "Run `make` with ENV=test", True),
        ("Use pnpm, never npm", "Use pnpm, never npm", False),
        ("Use pnpm, never npm", "Use pnpm, never yarn", False),
        ("Use pnpm, never npm", "Never use npm", False),
        ("Use pnpm, never npm", "Use npm for publishing", False),
        ("Use tabs in Makefiles", "Use spaces in Python files", False),
        ("Never push to main", "Push to feature branches", False),
        ("Run `make` with ENV=dev", "Run `make` with CC=clang", False),
        ("", "", False),
    ],
)
def test_only_a_plain_reversal_contradicts(a, b, opposed):
    assert contradicts(a, b) is contradicts(b, a) is opposed


@pytest.mark.parametrize(
    ("a", "b", "relation"),
    [
        ("Install packages with pnpm", "Always install the packages with pnpm", Relation.SAME),
        ("Install packages with pnpm", "Publish packages with pnpm from CI", Relation.RELATED),
        ("Install packages with pnpm", "Keep functions short", Relation.UNRELATED),
        ("Build with Node 20", "Build with Node 22", Relation.MAY_CONFLICT),
        ("Deploy with the cache", "Deploy on Fridays without the cache", Relation.MAY_CONFLICT),
        ("Use pnpm, never npm", "Never pnpm; use npm", Relation.CONTRADICTS),
    ],
)
def test_a_comparison_is_graded(a, b, relation):
    assert compare(a, b) is compare(b, a) is relation


@pytest.mark.parametrize(
    ("advice", "rule", "is_broken"),
    [
        ("git commit --amend", "Never amend commits", True),
        ("git push origin main", "Never push to main", True),
        ("git push origin fix", "Never push to main", False),
        ("Run the linter before you push", "Never push", False),
        ("pnpm install", "Use pnpm, never npm", False),
    ],
)
def test_advice_breaks_a_rule_by_doing_what_it_forbids(advice, rule, is_broken):
    assert violates(advice, rule) is is_broken


@pytest.mark.parametrize(
    ("sentence", "title", "verdict"),
    [
        ("Always use pnpm, not npm.", "Use pnpm, never npm", "states"),
        ("Run the tests with `make check` before committing.", "Run tests with make check", "states"),
        ("Do not edit files under `gen/`.", "Never edit files under gen/", "states"),
        ("Use npm for installing packages.", "Use pnpm, never npm", "contradicts"),
        ("Always use yarn.", "Use pnpm", "contradicts"),
        ("Never amend commits.", "Amend commits to fix typos", "contradicts"),
        ("Squash commits before merging.", "Never squash commits", "contradicts"),
        ("Avoid: Use yarn", "Never use yarn", "states"),
        ("This is a Python project.", "Use python3, never python", None),
        ("We tried bun once and it was too young for the build.", "Use bun", None),
        ("Files under gen/ come from make.", "Never edit files under gen/", None),
        ("Use tabs in Makefiles.", "Use spaces in Python files", None),
    ],
)
def test_a_document_states_a_title_or_contradicts_it_or_neither(sentence, title, verdict):
    index = RuleIndex(["Keep functions short.", sentence])
    assert (index.stating(title), index.contradicting(title)) == tuple(
        1 if verdict == each else None for each in ("states", "contradicts")
    )
