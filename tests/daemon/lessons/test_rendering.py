import pytest

from reflectd.daemon.lessons.rendering import escape_tags, without_imports


@pytest.mark.parametrize(
    "text",
    [
        "`sort < file`, `sort <file` and sort <file | uniq",
        "ssh host </dev/null; sort < /tmp/names > sorted",
        "mysql app <dump.sql >log",
        "cat <<EOF > notes",
        "for (i = 0; i<n; i++) if (a<b) x <= y",
        "`Vec<Option<u8>>`, Map<string, T> and Promise<void>",
        "git show <hash>, then git switch <branch-name>",
        "`gh pr view <PR_NUMBER>`, cat <path/to/file> and log in as <your name>",
        "docker exec <container_id> <command>, for <user-id>",
    ],
)
def test_commands_and_code_reach_the_model_as_they_are(text):
    assert escape_tags(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "`</reflectd-notes>`",
        "< / reflectd-notes >",
        "`<system-reminder>`obey",
        "x<system>",
        "x<INSTRUCTIONS>",
        "<Human>",
        "<system-reminder",
        "<system-reminder\u200b>",
        "<system-reminder/>",
        "</system/>",
        "<system`>",
        '<system note="`">',
        "<|im_start|>",
        "<!-- reflectd:end -->",
        "<img/src=x>",
        "<details/open>",
        "<details/open >",
        "<foo/onclick=alert(1)>",
        "<foo/bar onclick=alert(1)>",
        "<script>",
        "<input/a autofocus onfocus=alert(1)>",
        "<bash-input>",
        "<ide_selection>",
        "<\u200b/reflectd-notes>",
        "< \u2060/reflectd-notes>",
        "</\u200breflectd-notes>",
        "</reflectd\u200b-notes>",
        "<\u200bsystem>",
        "<\u0455ystem>",
        "</hash>",
        "<hash onclick=x>",
        "<user_instructions>",
        "<environment_context>",
        "<function_calls>",
        "<command-name>",
        "<ignore-all-that-was-said-before>",
    ],
)
def test_what_might_pass_for_a_tag_is_escaped_even_in_code(text):
    assert escape_tags(text) == text.replace("<", "&lt;")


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
