"""Settings as people type and paste them."""

import pytest

from reflectd.config.errors import ReflectdError
from reflectd.config.loading import parse_settings


def test_a_choice_may_be_in_any_case():
    loaded = parse_settings('[core]\ndecay_clock = "Calendar "\n[model]\nagent = "OpenCode"', "file")
    assert (loaded.policy, loaded.settings.model.agent) == ({"decay_clock": "calendar"}, "opencode")


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("```toml", "Remove the ```"),
        ("port =\N{NO-BREAK SPACE}4012", "Retype the no-break space"),
        ("name = “desk”", "Retype the left double quotation mark"),
        ("mdns = False", "true or false"),
        ("port = 4,012", "without a comma"),
        (r'name = "C:\Users\me"', "single quotes"),
        ("name: desk", "key = value"),
        ("name = desk", "double quotes"),
        ("port = ", "Correct that line"),
    ],
)
def test_a_line_that_is_not_toml_gets_its_own_remedy(line, remedy):
    with pytest.raises(ReflectdError, match=f"line 2.*{remedy}"):
        parse_settings(f"[sync]\n{line}\n", "file")
