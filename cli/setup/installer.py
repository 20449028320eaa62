"""Setting up, removing and checking whole agents. One agent's trouble never stops another."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from reflectd.cli.commands.doctor_checks import finding
from reflectd.cli.setup import detection, file_changes
from reflectd.cli.setup.command_line import Invocation
from reflectd.cli.setup.config_entries import StatusLine
from reflectd.cli.setup.file_changes import Change, Target
from reflectd.cli.setup.hosts import SETUPS
from reflectd.cli.setup.hosts.context import SetupContext
from reflectd.cli.setup.receipts import Receipts
from reflectd.cli.views.output import tilde
from reflectd.config import environment
from reflectd.config.errors import ReflectdError
from reflectd.config.hosts import HOSTS
from reflectd.config.paths import Paths
from reflectd.config.settings import Core

if TYPE_CHECKING:
    from reflectd.config.replies.status import FindingJson


POINTER = "pointer"  # the file of `core.shared_pointer_path`, which belongs to no one agent


@dataclass
class Outcome:
    host: str
    changes: list[Change] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Installer:
    def __init__(self, paths: Paths, core: Core, remote: str = "") -> None:
        self._paths = paths
        self._receipts = Receipts.load(paths)
        self._receipts.remote = remote or self._receipts.remote
        self.setup_context = SetupContext(paths, core, Invocation.current(self._receipts.remote), self._receipts)

    def preview(self, hosts: list[str], *, remove: bool) -> list[Outcome]:
        return [self._planned(host, remove) for host in self._with_pointer(hosts, remove)]

    def carry_out(self, hosts: list[str], *, remove: bool) -> list[Outcome]:
        return [self._carried_out(host, remove) for host in self._with_pointer(hosts, remove)]

    def _with_pointer(self, hosts: list[str], remove: bool) -> list[str]:
        is_needed = remove and any(
            detection.looks_connected(host, self._paths) for host in detection.NAMES.keys() - hosts
        )
        if not hosts or not self.setup_context.pointer_targets() or is_needed:
            return hosts
        # Last in and first out, since it may share a file with an agent.
        return [POINTER, *hosts] if remove else [*hosts, POINTER]

    def _targets(self, host: str) -> list[Target]:
        return self.setup_context.pointer_targets() if host == POINTER else SETUPS[host].targets(self.setup_context)

    def _planned(self, host: str, remove: bool) -> Outcome:
        outcome = Outcome(host)
        for target in self._targets(host):
            try:
                if (change := file_changes.plan(target, self._receipts, remove=remove)).labels:
                    outcome.changes.append(change)
            except ReflectdError as error:
                outcome.errors.append(str(error))
        # Half a setup would ask for verdicts through tools that are not there. Half a removal does no harm.
        return Outcome(host, [], outcome.errors) if outcome.errors and not remove else outcome

    def _carried_out(self, host: str, remove: bool) -> Outcome:
        if not remove and (planned := self._planned(host, remove)).errors:
            return planned
        outcome, targets = Outcome(host), self._targets(host)
        # Backwards on the way out, so that a directory is empty when the file that it was made for goes.
        for target in reversed(targets) if remove else targets:
            try:
                # Planned afresh, since a running agent may have written the file while the person was asked.
                change = file_changes.plan(target, self._receipts, remove=remove)
                file_changes.apply(change, self._receipts)
                outcome.changes += [change] if change.labels else []
            except ReflectdError as error:
                outcome.errors.append(str(error))
        if host in SETUPS and not outcome.errors:
            SETUPS[host].note_done(self.setup_context, remove)
            if remove:
                outcome.errors += SETUPS[host].left_after_removal(self.setup_context.paths)
                environment.forget_profile(self._paths, [HOSTS[host].folder[0]])
            elif not self._receipts.remote:
                environment.remember(self._paths, replace=False)
        if host == POINTER and not outcome.errors:
            self._receipts.pointer = "" if remove else str(self.setup_context.pointer or "")
        try:
            self._receipts.save(self._paths)
        except (ReflectdError, OSError) as error:
            outcome.errors.append(f"Cannot record what was changed, so `--remove` may leave empty settings: {error}")
        return outcome

    def check(self, host: str) -> FindingJson:
        """One of `doctor`'s findings. Never having been set up is no fault."""
        command = f"`reflectd setup {host}`"
        targets = [
            Target(target.path, [part for part in target.parts if not self._is_declined(part, target)])
            for target in self._targets(host)
        ]
        if not any(map(_shows_setup, targets)):
            return finding(host, True, f"{detection.NAMES[host]} is installed but not set up.", f"{command} does that.")
        try:
            due = [
                change
                for target in targets
                if (change := file_changes.plan(target, self._receipts, remove=False)).labels
            ]
        except ReflectdError as error:
            return finding(host, False, str(error), f"Then run {command}.")
        if due:
            what = "; ".join(f"{', '.join(change.labels)} in {tilde(change.path)}" for change in due)
            return finding(host, False, f"Missing or out of date: {what}.", f"{command} repairs it.")
        left = SETUPS[host].left_to_person(self._paths)
        state = " ".join(["Set up.", *(amiss for amiss, _ in left)]) if left else SETUPS[host].when_ready
        return finding(host, True, state, " ".join(advice for _, advice in left))

    @staticmethod
    def _is_declined(part: object, target: Target) -> bool:
        """Doing without the status line is the person's choice; one that is there must be up to date."""
        return isinstance(part, StatusLine) and not _shows_setup(Target(target.path, [part]))


def _shows_setup(target: Target) -> bool:
    try:
        return file_changes.is_set_up(target)
    except (ReflectdError, OSError):
        return False
