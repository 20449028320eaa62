"""The outcome of one of `doctor`'s checks."""

from dataclasses import dataclass

from reflectd.config.replies.status import FindingJson


@dataclass(frozen=True)
class CheckResult:
    check: str
    ok: bool
    what: str
    remedy: str = ""

    def as_json(self) -> FindingJson:
        return {"check": self.check, "ok": self.ok, "what": self.what, "remedy": self.remedy}
