"""Setting up each agent."""

from reflectd.cli.setup.hosts.claude_code import ClaudeCodeSetup
from reflectd.cli.setup.hosts.codex import CodexSetup
from reflectd.cli.setup.hosts.copilot import CopilotSetup
from reflectd.cli.setup.hosts.gemini import GeminiSetup
from reflectd.cli.setup.hosts.opencode import OpenCodeSetup
from reflectd.cli.setup.hosts.pi import PiSetup

SETUPS = {
    setup.host.id: setup
    for setup in (OpenCodeSetup(), ClaudeCodeSetup(), CodexSetup(), CopilotSetup(), GeminiSetup(), PiSetup())
}
