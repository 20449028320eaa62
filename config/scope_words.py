"""How a lesson's scope is worded, at a terminal and in an agent."""

import sys

SYSTEMS = {"linux": "Linux", "macos": "macOS"}
THIS_SYSTEM = "macos" if sys.platform == "darwin" else "linux"


def described(machine: str | None, os: str | None, path: str | None) -> str:
    parts = (machine and f"on {machine}", os and f"on {SYSTEMS.get(os, os)}", path and f"under {path}")
    return f"only {', '.join(filter(None, parts))}" if any(parts) else ""
