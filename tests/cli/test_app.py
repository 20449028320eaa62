import subprocess
import sys

import pytest
from click.testing import CliRunner

from reflectd.cli.app import reflectd


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("delete", "forget"),
        ("delte", "forget"),
        ("rm", "forget"),
        ("remove", "forget"),
        ("ls", "list"),
        ("start", "up"),
        ("stop", "down"),
        ("undo", "review undo"),
        ("STATUS", "status"),
        ("reflct", "reflect"),
    ],
)
def test_a_likely_guess_is_refused_with_the_command_that_was_meant(typed, meant):
    result = CliRunner().invoke(reflectd, [typed])
    assert result.exit_code == 2 and f"Did you mean {meant}?" in result.output


def test_no_command_loads_the_reply_types():
    script = """
import sys
from reflectd.cli.app import reflectd
reflectd(["--help"], standalone_mode=False)
assert "reflectd.cli.commands.lessons" in sys.modules and "reflectd.config.replies" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
