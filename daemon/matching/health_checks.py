"""What `status` and `doctor` say about matching."""

from pathlib import Path

from reflectd.config import embedding
from reflectd.config.checks import CheckResult
from reflectd.config.replies.status import MatcherJson
from reflectd.config.settings import Core
from reflectd.daemon.matching.semantic import PATIENT_WAIT_S, SemanticIndex
from reflectd.store.search.vectors import Vectors

CHECK = "matcher"


class Readiness:
    def __init__(self, semantic: SemanticIndex, vectors: Vectors, settings: Core, directory: Path) -> None:
        self._semantic = semantic
        self._vectors = vectors
        self._settings = settings
        self._directory = directory

    def status(self) -> MatcherJson:
        """With no embedder at all, nothing is waiting for one."""
        semantic = self._semantic
        pending = self._vectors.count_pending() if semantic.is_available or semantic.problem else 0
        return {"mode": "embedding" if semantic.is_available else "keyword", "pending": pending}

    async def check(self) -> list[CheckResult]:
        await self._semantic.settle(PATIENT_WAIT_S)
        if trial := self._semantic.start("a trial"):
            await self._semantic.finish(trial, is_patient=True)
        return [self._finding()]

    def _finding(self) -> CheckResult:
        if self._semantic.problem:
            return CheckResult(CHECK, False, "Matching has fallen back to keywords.", self._semantic.problem)
        if self._semantic.is_available:
            pending = self._vectors.count_pending()
            waiting = f" Lessons still to embed: {pending:,}." if pending else ""
            return CheckResult(CHECK, True, f"Matching by meaning, with {self._settings.embed_model}.{waiting}")
        remedy = "Run `reflectd embed fetch`." if embedding.has_extra() else embedding.INSTALL_EXTRA
        if self._settings.embed_model_dir:
            return CheckResult(
                CHECK, False, f"No model can be used from core.embed_model_dir, {self._directory}.", remedy
            )
        return CheckResult(CHECK, True, f"Matching by keywords; a model would match by meaning too. {remedy}")
