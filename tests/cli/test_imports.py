"""Most tests run commands in a Python that has every module loaded, which would hide a circular import."""

import pytest

from reflectd.cli.app import SECTIONS

COMMAND_OF_MODULE = {module: name for commands in SECTIONS.values() for name, module in commands.items()}


@pytest.mark.fresh_python
@pytest.mark.parametrize("command", COMMAND_OF_MODULE.values())
def test_a_command_loads_in_a_new_python(machine, command):
    assert f"reflectd {command}" in machine.run(command, "--help").stdout
