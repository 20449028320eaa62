"""Looking for processes that should be gone."""

import subprocess


def living(column="pid"):
    """A value of ps(1) for each process. Zombies are left out: a container may have nobody to reap them."""
    listing = subprocess.run(
        ["ps", "-A", "-o", "stat=", "-o", f"{column}="], capture_output=True, text=True, check=True
    )
    rows = (line.split(None, 1) for line in listing.stdout.splitlines())
    return [value for state, value in rows if not state.startswith("Z")]
