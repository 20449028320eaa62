"""OpenCode: its adapter, and its history in databases and JSON files."""
