"""What runs inside a coding agent: the hook, the MCP relay, the status line and the OpenCode plugin."""
