"""Setting up OpenCode 1 and 2."""

import contextlib
import os
from pathlib import Path

from reflectd.cli.setup import jsonc
from reflectd.cli.setup.config_entries import Listed, Server, Unwanted
from reflectd.cli.setup.file_changes import Target, plain_text, read
from reflectd.cli.setup.hosts.context import SERVER, SHARED_LABEL, HostSetup, SetupContext
from reflectd.config.errors import ReflectdError
from reflectd.config.hosts import OPENCODE, OPENCODE_SETTINGS


class OpenCodeSetup(HostSetup):
    host = OPENCODE

    def targets(self, context: SetupContext) -> list[Target]:
        # OpenCode 2 reads this form of version 1 too.
        entry = {"type": "local", "command": [*context.invocation.program, "mcp"], "codemode": False}
        server = Server(jsonc, ("mcp", SERVER), entry, "environment", context.invocation.environment)
        shared = Listed(SHARED_LABEL, ("instructions",), _shared(context), context.receipts.shared)
        chosen, *others = _settings_files(context.paths.opencode)
        return [
            Target(chosen, [server, context.if_shared(shared)]),
            *(Target(other, [Unwanted(server), Unwanted(shared)]) for other in others),
            Target(context.paths.hooks_file(self.host), [context.plugin(self.host)]),
        ]

    def note_done(self, context: SetupContext, remove: bool) -> None:
        context.receipts.shared = "" if remove else _shared(context)


def _shared(context: SetupContext) -> str:
    return os.path.abspath(context.paths.shared_for_opencode(context.core.shared_path))


def _settings_files(folder: Path) -> list[Path]:
    """First the one to edit. A list of instructions in a stronger file would hide the person's own."""
    present = [folder / name for name in OPENCODE_SETTINGS if os.path.lexists(folder / name)]
    return sorted(present, key=lambda file: not _lists_instructions(file)) or [folder / "opencode.json"]


def _lists_instructions(file: Path) -> bool:
    with contextlib.suppress(ReflectdError, OSError):  # named when its change is planned
        return "instructions" in jsonc.load(plain_text(read(file) or ""))
    return False
