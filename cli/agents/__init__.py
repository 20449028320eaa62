"""What runs inside a coding agent: the hook, the MCP relay, the status line and the OpenCode plugin.

The agent waits for these, and their time is nearly all imports: each imports only what its quickest path needs.
"""

import os

HUB_URL = "REFLECT_HUB_URL"


def is_worker() -> bool:
    """Whether the agent is one that reflectd runs as its model, which must neither get lessons nor judge them."""
    return os.environ.get("REFLECTD_WORKER") == "1"


def port_url() -> str:
    """Of the daemon on another machine, such as a container's host. Empty if this machine has its own."""
    return os.environ.get("REFLECT_HUB_WORKER_URL") or os.environ.get(HUB_URL, "")
