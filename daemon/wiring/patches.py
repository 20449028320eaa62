"""Patches: on command, and hourly where `auto_merge` is on."""

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api.patches import PatchOperations
from reflectd.daemon.models.model import Model
from reflectd.daemon.patches.automatic import AutoMerge
from reflectd.daemon.patches.commands import Commands
from reflectd.daemon.patches.gate import Gate
from reflectd.daemon.patches.locating import Checkouts
from reflectd.daemon.patches.merging import Merging
from reflectd.daemon.patches.options import Options
from reflectd.daemon.patches.proposals import Proposals
from reflectd.daemon.patches.shelf import Shelf
from reflectd.daemon.patches.turns import Turns
from reflectd.daemon.scheduler import Recurring
from reflectd.daemon.wiring.parts import Plugs, Services
from reflectd.sync.reports import Finding

AUTO_MERGE_EVERY_S = 3600


def attach(services: Services, plugs: Plugs, model: Model | None) -> None:
    store, failures = services.store, services.failures
    options, turns = Options(services.settings.reflection, store.projects), Turns()
    checkouts = Checkouts(store, services.paths.home)
    shelf = Shelf(store, services.bus, services.paths.data / "patches")
    commands = Commands(services.settings, shelf.scratch)
    gate = Gate(commands, shelf.scratch)
    proposals = Proposals(store, shelf, gate, options, turns, model)
    merging = Merging(store.patches, shelf, gate, commands, checkouts, options, turns, failures)

    async def erase() -> None:
        shelf.erase_forgotten()
        if any(store.patches.quotes_forgotten(key) for keys in gate.on_trial.values() for key in keys):
            raise ReflectdError("A running gate's copy of a checkout holds forgotten text. It goes when the gate ends.")

    async def check() -> list[Finding]:
        unfinished = [
            Finding("patches", False, f"Patch {patch.id} is half done.", "`reflectd errors` says what holds it up.")
            for patch in store.patches.all()
            if patch.intent and not turns.is_busy(patch.checkout)
        ]
        return [*unfinished, *(Finding("patches", False, warning) for warning in options.warnings())]

    try:
        shelf.tidy()
    except OSError as error:  # the rest of the daemon does not depend on it
        failures.report_exception("patches", error)
    merging.recover()
    for warning in options.warnings():
        failures.report("patches", "auto_merge_without_gate", warning, "warn")

    parts = (store, services.scopes, options, checkouts, shelf, proposals, merging)
    plugs.operations["patches"] = PatchOperations(*parts)
    plugs.stack.push_async_callback(turns.close)
    plugs.erasers.append(erase)
    plugs.checks.append(check)
    if options.merges_anywhere():
        plugs.recurring.append(Recurring("patches", AUTO_MERGE_EVERY_S, AutoMerge(*parts, failures).run))
