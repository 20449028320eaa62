import pytest

from reflectd.daemon.lessons.rendering import without_imports


@pytest.mark.parametrize(
    "text",
    [
        "Install `@types/node` first",
        "Run `pnpm add -D @types/node@^22`, then\n`@pytest.mark.slow` and `f(@a)`.",
        "Write to me@example.org",
    ],
)
def test_what_no_host_takes_for_an_import_stays(text):
    assert without_imports(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Read @a.md and **@b.md**",
        "`code`@a.md",
        "`cat @a.md now`",
        "`cat @a.md#`",
        "`cat @a`/../b.md",
        "\\`@a.md`",
        "``@a.md`",
        "a stray `\nand `@a.md` after it",
        "[link](`)@a.md `",
    ],
)
def test_what_a_host_might_take_for_one_is_escaped(text):
    assert without_imports(text) == text.replace("@", "\\@")


@pytest.mark.parametrize("piece", ["`a` @b ", "\\"])
def test_a_long_text_takes_linear_time(piece):
    # Quadratic work would run into the suite's timeout at this size.
    assert without_imports(piece * 300_000 + " @last").endswith(" \\@last")
