"""OpenCode's databases and JSON files."""
