"""Settings as people type and paste them."""

import pytest

from reflectd.config.errors import ReflectdError
from reflectd.config.loading import parse_settings


def test_a_choice_may_be_in_any_case():
    loaded = parse_settings('[core]\ndecay_clock = "Calendar "\n[model]\nagent = "OpenCode"', "file")
    assert (loaded.policy, loaded.settings.model.agent) == ({"decay_clock": "calendar"}, "opencode")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("```toml", "'```toml'"),
        ("port =\N{NO-BREAK SPACE}4012", r"'port =\xa04012'"),
        ("name = “desk”", "'name = “desk”'"),
        ("mdns = False", "'mdns = False'"),
    ],
)
def test_a_line_that_is_not_toml_is_quoted(line, shown):
    with pytest.raises(ReflectdError, match="line 2") as refusal:
        parse_settings(f"[sync]\n{line}\n", "file")
    assert str(refusal.value).endswith(f"Correct this line: {shown}")
