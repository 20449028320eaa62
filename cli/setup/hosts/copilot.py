"""Setting up GitHub Copilot CLI."""

import json

from reflectd.cli.setup.config_entries import HOOK_TIMEOUT_S, WholeFile
from reflectd.cli.setup.file_changes import Target
from reflectd.cli.setup.hosts.context import HostSetup, SetupContext, json_setting
from reflectd.cli.views.output import tilde
from reflectd.config.hosts import COPILOT
from reflectd.config.paths import Paths


class CopilotSetup(HostSetup):
    host = COPILOT

    def targets(self, context: SetupContext) -> list[Target]:
        # Copilot refuses every command if the hook before it fails, as it would once reflectd had been moved.
        command = f"{context.invocation.shell('hook', self.host.id)} || true"
        handler = {"type": "command", "bash": command, "timeoutSec": HOOK_TIMEOUT_S}
        hooks = {
            event: [handler | ({"matcher": matcher} if matcher else {})]
            for event, matcher in self.host.hook_events.items()
        }
        text = json.dumps({"version": 1, "hooks": hooks}, indent=2, ensure_ascii=False) + "\n"
        return [
            Target(
                context.paths.folder(self.host) / "mcp-config.json", [context.mcp_server(type="local", tools=["*"])]
            ),
            Target(context.paths.hooks_file(self.host), [WholeFile("hooks", text)]),
        ]

    def left_to_person(self, paths: Paths) -> list[tuple[str, str]]:
        files = (paths.folder(self.host) / name for name in ("settings.json", "config.json"))
        return [
            ("Its hooks are switched off.", f"Remove disableAllHooks from {tilde(file)}.")
            for file in files
            if json_setting(file, "disableAllHooks") is True
        ]
