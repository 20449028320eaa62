"""Pure functions that analyse lesson titles, shell commands and command output."""
