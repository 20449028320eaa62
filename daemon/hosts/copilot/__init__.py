"""GitHub Copilot CLI: its history and its hooks."""
