"""Setting up Claude Code."""

from reflectd.cli.setup.config_entries import Block, Listed, Part, StatusLine, Unwanted
from reflectd.cli.setup.file_changes import Target
from reflectd.cli.setup.hosts.context import SERVER, SHARED_LABEL, HostSetup, SetupContext
from reflectd.config.hosts import CLAUDE_CODE, CLAUDE_STATE
from reflectd.config.paths import locate


class ClaudeCodeSetup(HostSetup):
    host = CLAUDE_CODE

    def targets(self, context: SetupContext) -> list[Target]:
        server = context.mcp_server(type="stdio", alwaysLoad=True)
        status = StatusLine(context.invocation.shell("statusline"))
        settings: list[Part] = [
            context.hooks(self.host),
            Listed("tool approval", ("permissions", "allow"), f"mcp__{SERVER}"),
            Unwanted(status) if context.receipts.remote else status,
        ]
        shared = Block(SHARED_LABEL, "shared", "@" + str(context.shared).replace(" ", "\\ "))
        return [
            Target(locate(CLAUDE_STATE, context.paths.home), [server]),
            Target(context.paths.hooks_file(self.host), settings),
            Target(context.paths.claude / "CLAUDE.md", [context.if_shared(shared)]),
        ]
