"""Looking after patches in the background: recovery at start-up, erasing forgotten text, and `doctor`'s check."""

from dataclasses import dataclass

from reflectd.config.checks import CheckResult
from reflectd.config.errors import ReflectdError
from reflectd.daemon.patches.checkout_locks import CheckoutLocks
from reflectd.daemon.patches.gate import Gate
from reflectd.daemon.patches.merging import PatchMerger
from reflectd.daemon.patches.options import PatchOptions
from reflectd.daemon.patches.repository import PatchRepository
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.store.local.patches import Patches


@dataclass(frozen=True)
class Housekeeping:
    _patches: Patches
    _repository: PatchRepository
    _gate: Gate
    _merging: PatchMerger
    _options: PatchOptions
    _locks: CheckoutLocks

    def recover(self, reporter: ErrorReporter) -> None:
        """Clean up after a daemon that was killed, and report risky settings."""
        try:
            self._repository.tidy()
        except OSError as error:  # the rest of the daemon does not depend on it
            reporter.report_exception("patches", error)
        self._merging.recover()
        for warning in self._options.warnings():
            reporter.report("patches", "auto_merge_without_gate", warning, "warn")

    async def erase_forgotten(self) -> None:
        self._repository.erase_forgotten()
        if any(self._patches.quotes_forgotten(key) for keys in self._gate.active_copies.values() for key in keys):
            raise ReflectdError("A running gate's copy of a checkout holds forgotten text. It goes when the gate ends.")

    async def relabel(self) -> None:
        self._repository.relabel()

    async def check(self) -> list[CheckResult]:
        unfinished = [
            CheckResult("patches", False, f"Patch {patch.id} is half done.", "`reflectd errors` says what holds it up.")
            for patch in self._patches.all()
            if patch.intent and not self._locks.is_busy(patch.checkout)
        ]
        return [*unfinished, *(CheckResult("patches", False, warning) for warning in self._options.warnings())]
