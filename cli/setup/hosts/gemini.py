"""Setting up Gemini CLI."""

from dataclasses import replace

from reflectd.cli.setup.config_entries import HOOK_TIMEOUT_S
from reflectd.cli.setup.file_changes import Target
from reflectd.cli.setup.hosts.context import SERVER, HostSetup, SetupContext, json_setting
from reflectd.cli.views.output import tilde
from reflectd.config.hosts import GEMINI
from reflectd.config.paths import Paths


class GeminiSetup(HostSetup):
    host = GEMINI

    def targets(self, context: SetupContext) -> list[Target]:
        server = replace(context.mcp_server(trust=True), label="MCP server, tool approval")
        hooks = replace(context.hooks(self.host), timeout=HOOK_TIMEOUT_S * 1000)  # Gemini counts milliseconds
        return [Target(context.paths.hooks_file(self.host), [server, hooks])]

    def left_to_person(self, paths: Paths) -> list[tuple[str, str]]:
        file, left = paths.hooks_file(self.host), []
        if json_setting(file, "hooksConfig", "enabled") is False:
            left.append(("Its hooks are switched off.", f"Remove hooksConfig.enabled from {tilde(file)}."))
        allowed, excluded = json_setting(file, "mcp", "allowed"), json_setting(file, "mcp", "excluded")
        if isinstance(allowed, list) and allowed and SERVER not in allowed:
            left.append(("It does not allow reflectd's tools.", f'Add "{SERVER}" to mcp.allowed in {tilde(file)}.'))
        if isinstance(excluded, list) and SERVER in excluded:
            left.append(("It excludes reflectd's tools.", f'Remove "{SERVER}" from mcp.excluded in {tilde(file)}.'))
        return left
