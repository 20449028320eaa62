"""What the command line finds out for itself, beside the daemon's checks."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from reflectd.config.paths import named_places

if TYPE_CHECKING:
    from reflectd.config.replies.status import FindingJson


def finding(check: str, ok: bool, what: str, remedy: str = "") -> FindingJson:
    """One line of `doctor`."""
    return {"check": check, "ok": ok, "what": what, "remedy": remedy}


def settings_mismatch(used: str) -> str:
    """Empty unless --config or REFLECT_CONFIG names another file than the one that the daemon uses."""
    wanted = named_places().get("REFLECT_CONFIG")
    if wanted is None or os.path.realpath(wanted) == os.path.realpath(used):
        return ""
    return f"The running daemon takes its settings from {used}, not {wanted}. Run `reflectd down` first."
