"""A local-first memory for coding agents. The command line is the public interface."""

import sys

__version__ = "0.2.0"

# Here, because Git for Windows checks out the links to the subpackages as plain files, so none can be imported.
if sys.platform == "win32":
    sys.stderr.write(
        "reflectd: Windows needs WSL. Run `wsl --install`, then install reflectd and your agents inside it.\n"
    )
    sys.exit(0 if sys.argv[1:2] in (["hook"], ["statusline"]) else 1)  # those two must never block an agent
