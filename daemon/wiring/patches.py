"""Patches: on command, and hourly where `auto_merge` is on."""

from reflectd.config.checks import CheckResult
from reflectd.config.errors import ReflectdError
from reflectd.daemon.api.operations.patches import PatchOperations
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.patches.auto_merge import AutoMerge
from reflectd.daemon.patches.checkout_finder import Checkouts
from reflectd.daemon.patches.checkout_locks import CheckoutLocks
from reflectd.daemon.patches.gate import Gate
from reflectd.daemon.patches.gate_runner import Commands
from reflectd.daemon.patches.merging import Merging
from reflectd.daemon.patches.options import Options
from reflectd.daemon.patches.proposals import Proposals
from reflectd.daemon.patches.repository import PatchRepository
from reflectd.daemon.runtime.scheduler import Recurring
from reflectd.daemon.wiring.context import Registry, Services

AUTO_MERGE_EVERY_S = 3600


def attach(services: Services, registry: Registry, model: LlmClient | None) -> None:
    store, reporter = services.store, services.reporter
    options, locks = Options(services.settings.reflection, store.projects), CheckoutLocks()
    checkouts = Checkouts(store, services.paths.home)
    patch_repository = PatchRepository(store, services.bus, services.paths.data / "patches")
    commands = Commands(services.settings, patch_repository.scratch)
    gate = Gate(commands, patch_repository.scratch)
    proposals = Proposals(store, patch_repository, gate, options, locks, model)
    merging = Merging(store, patch_repository, gate, commands, checkouts, options, locks, reporter)

    async def erase() -> None:
        patch_repository.erase_forgotten()
        if any(store.patches.quotes_forgotten(key) for keys in gate.on_trial.values() for key in keys):
            raise ReflectdError("A running gate's copy of a checkout holds forgotten text. It goes when the gate ends.")

    async def relabel() -> None:
        patch_repository.relabel()

    async def check() -> list[CheckResult]:
        unfinished = [
            CheckResult("patches", False, f"Patch {patch.id} is half done.", "`reflectd errors` says what holds it up.")
            for patch in store.patches.all()
            if patch.intent and not locks.is_busy(patch.checkout)
        ]
        return [*unfinished, *(CheckResult("patches", False, warning) for warning in options.warnings())]

    try:
        patch_repository.tidy()
    except OSError as error:  # the rest of the daemon does not depend on it
        reporter.report_exception("patches", error)
    merging.recover()
    for warning in options.warnings():
        reporter.report("patches", "auto_merge_without_gate", warning, "warn")

    parts = (store, services.lookup, options, checkouts, patch_repository, proposals, merging)
    registry.operations["patches"] = PatchOperations(*parts)
    registry.stack.push_async_callback(locks.close)
    registry.erasers.append(erase)
    registry.refreshers.append(relabel)
    registry.checks.append(check)
    if options.merges_anywhere():
        registry.recurring.append(Recurring("patches", AUTO_MERGE_EVERY_S, AutoMerge(*parts, reporter).run))
