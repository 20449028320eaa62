"""Patches: on command, and hourly where `auto_merge` is on."""

from reflectd.daemon.api.operations.patches import PatchOperations
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.patches.auto_merge import AutoMerge
from reflectd.daemon.patches.checkout_finder import CheckoutFinder
from reflectd.daemon.patches.checkout_locks import CheckoutLocks
from reflectd.daemon.patches.gate import CommandRunner, Gate
from reflectd.daemon.patches.housekeeping import Housekeeping
from reflectd.daemon.patches.merging import PatchMerger
from reflectd.daemon.patches.options import PatchOptions
from reflectd.daemon.patches.proposals import PatchProposer, PatchSelection
from reflectd.daemon.patches.repository import PatchRepository
from reflectd.daemon.runtime.scheduler import RecurringJob
from reflectd.daemon.wiring.context import Registry, Services

AUTO_MERGE_EVERY_S = 3600


def attach(services: Services, registry: Registry, model: LlmClient | None) -> None:
    store, reporter = services.store, services.reporter
    options, locks = PatchOptions(services.settings.reflection, store.projects), CheckoutLocks()
    checkouts = CheckoutFinder(store, services.paths.home)
    repository = PatchRepository(store, services.bus, services.paths.data / "patches")
    commands = CommandRunner(services.settings, repository.scratch)
    gate = Gate(commands, repository.scratch)
    proposals = PatchProposer(store, repository, gate, options, locks, model)
    merging = PatchMerger(store, repository, gate, commands, checkouts, options, locks, reporter)

    housekeeping = Housekeeping(store.patches, repository, gate, merging, options, locks)
    housekeeping.recover(reporter)

    selection = PatchSelection(store.lessons, store.projects, services.lookup, checkouts, proposals)
    registry.operations.append(PatchOperations(store, options, selection, repository, proposals, merging))
    registry.stack.push_async_callback(locks.close)
    registry.erasers.append(housekeeping.erase_forgotten)
    registry.refreshers.append(housekeeping.relabel)
    registry.checks.append(housekeeping.check)
    if options.merges_anywhere():
        auto_merge = AutoMerge(store, services.lookup, options, checkouts, repository, proposals, merging, reporter)
        registry.recurring.append(RecurringJob("patches", AUTO_MERGE_EVERY_S, auto_merge.run))
