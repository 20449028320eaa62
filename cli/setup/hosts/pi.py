"""Setting up Pi."""

from reflectd.cli.setup.file_changes import Target
from reflectd.cli.setup.hosts.context import HostSetup, SetupContext
from reflectd.config.hosts import PI


class PiSetup(HostSetup):
    host = PI

    def targets(self, context: SetupContext) -> list[Target]:
        return [
            Target(context.paths.folder(self.host) / "mcp.json", [context.mcp_server(exposure="direct")]),
            Target(context.paths.hooks_file(self.host), [context.plugin(self.host)]),
        ]
