"""Setting up GitHub Copilot CLI."""

import json

from reflectd.cli.setup.config_entries import HOOK_TIMEOUT_S, WholeFile
from reflectd.cli.setup.file_changes import Target
from reflectd.cli.setup.hosts.context import HostSetup, SetupContext
from reflectd.config.hosts import COPILOT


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
