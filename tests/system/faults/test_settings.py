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
        ("```toml", "that line from '`' on"),
        ("port =\N{NO-BREAK SPACE}4012", r"that line from '\xa0' on"),
        ("name = “desk”", "that line from '“' on"),
        ("mdns = False", "that line from 'F' on"),
        ("api_key = sk-hunter2", "that line from 's' on"),
        ("sk-hunter2", "it"),
    ],
)
def test_where_a_line_stops_being_toml_is_shown_and_no_secret_in_it(line, shown):
    with pytest.raises(ReflectdError, match="line 2") as refusal:
        parse_settings(f"[sync]\n{line}\n", "file")
    assert str(refusal.value).endswith(f"Correct {shown}.") and "hunter2" not in str(refusal.value)
