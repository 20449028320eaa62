"""The outcome of one of `doctor`'s checks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    check: str
    ok: bool
    what: str
    remedy: str = ""
