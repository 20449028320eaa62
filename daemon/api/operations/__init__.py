"""The groups of `/api` operations that commands and the dashboard call."""
