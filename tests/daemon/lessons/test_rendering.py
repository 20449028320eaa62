import pytest

from reflectd.daemon.lessons.rendering import inert


@pytest.mark.parametrize(
    "text",
    [
        "`sort < file`, `sort <file` and sort <file | uniq",
        "ssh host </dev/null; sort < /tmp/names > sorted",
        "mysql app <dump.sql >log",
        "cat <<EOF > notes",
        "for (i = 0; i<n; i++) if (a<b) x <= y",
        "`Vec<Option<u8>>`, Map<string, T> and Promise<void>",
    ],
)
def test_commands_and_code_reach_the_model_as_they_are(text):
    assert inert(text) == text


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
    ],
)
def test_what_might_pass_for_a_tag_is_escaped_even_in_code(text):
    assert inert(text) == text.replace("<", "&lt;")
