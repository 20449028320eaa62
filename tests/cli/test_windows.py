import subprocess
import sys

import pytest

# As on Windows, which has no fcntl.
AS_WINDOWS = "import runpy, sys; sys.platform = 'win32'; sys.modules['fcntl'] = None\n"
SCRIPT = "from reflectd.cli.entry import main; main()"
MODULE = "runpy.run_module('reflectd.cli', run_name='__main__')"


@pytest.mark.parametrize(
    ("start", "words", "status"), [(SCRIPT, "up", 1), (MODULE, "up", 1), (SCRIPT, "hook codex", 0)]
)
def test_windows_is_told_at_once_to_use_wsl(machine, start, words, status):
    command = [sys.executable, "-c", AS_WINDOWS + start, *words.split()]
    done = subprocess.run(command, env=machine.environment, input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert "WSL" in done.stderr
