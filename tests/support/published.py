"""Other people's data, which this repository cannot hold. docs/testing.md says where each set is published."""

import os
from pathlib import Path

import pytest


def published(variable):
    """The folder that an environment variable names. Without one, the test is skipped."""
    if not (folder := os.environ.get(variable)):
        pytest.skip(f"set {variable} to a folder of published data, as docs/testing.md describes")
    return Path(folder)
