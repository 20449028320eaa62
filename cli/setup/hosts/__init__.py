"""Setting up each agent."""

from reflectd.cli.setup.hosts.claude_code import ClaudeCodeSetup
from reflectd.cli.setup.hosts.codex import CodexSetup
from reflectd.cli.setup.hosts.opencode import OpenCodeSetup

SETUPS = {setup.host.id: setup for setup in (OpenCodeSetup(), ClaudeCodeSetup(), CodexSetup())}
