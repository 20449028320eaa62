"""Read-only, incremental readers of the agents' history."""
