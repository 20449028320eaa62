"""What `status` and `doctor` say about matching."""

from pathlib import Path

from reflectd.config import embedding
from reflectd.config.checks import CheckResult
from reflectd.config.settings import Core
from reflectd.daemon.matching.semantic import PATIENT_WAIT_S, SemanticIndex
from reflectd.store.search.vectors import Vectors

CHECK = "matcher"


class Readiness:
    def __init__(self, meaning: SemanticIndex, vectors: Vectors, settings: Core, directory: Path) -> None:
        self._meaning = meaning
        self._vectors = vectors
        self._settings = settings
        self._directory = directory

    def status(self) -> dict[str, object]:
        """With no embedder at all, nothing is waiting for one."""
        meaning = self._meaning
        pending = self._vectors.count_pending() if meaning.is_available or meaning.problem else 0
        return {"mode": "embedding" if meaning.is_available else "keyword", "pending": pending}

    async def check(self) -> list[CheckResult]:
        await self._meaning.settle(PATIENT_WAIT_S)
        if trial := self._meaning.start("a trial"):
            await self._meaning.finish(trial, is_patient=True)
        return [self._finding()]

    def _finding(self) -> CheckResult:
        if self._meaning.problem:
            return CheckResult(CHECK, False, "Matching has fallen back to keywords.", self._meaning.problem)
        if self._meaning.is_available:
            pending = self._vectors.count_pending()
            waiting = f" Lessons still to embed: {pending:,}." if pending else ""
            return CheckResult(CHECK, True, f"Matching by meaning, with {self._settings.embed_model}.{waiting}")
        remedy = "Run `reflectd embed fetch`." if embedding.has_extra() else embedding.INSTALL_EXTRA
        if self._settings.embed_model_dir:
            return CheckResult(
                CHECK, False, f"No model can be used from core.embed_model_dir, {self._directory}.", remedy
            )
        return CheckResult(CHECK, True, f"Matching by keywords; a model would match by meaning too. {remedy}")
