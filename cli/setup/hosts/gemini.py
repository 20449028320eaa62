"""Setting up Gemini CLI."""

from dataclasses import replace

from reflectd.cli.setup.config_entries import HOOK_TIMEOUT_S
from reflectd.cli.setup.file_changes import Target
from reflectd.cli.setup.hosts.context import HostSetup, SetupContext
from reflectd.config.hosts import GEMINI


class GeminiSetup(HostSetup):
    host = GEMINI

    def targets(self, context: SetupContext) -> list[Target]:
        server = replace(context.mcp_server(trust=True), label="MCP server, tool approval")
        hooks = replace(context.hooks(self.host), timeout=HOOK_TIMEOUT_S * 1000)  # Gemini counts milliseconds
        return [Target(context.paths.hooks_file(self.host), [server, hooks])]
