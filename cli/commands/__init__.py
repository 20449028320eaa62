"""The commands. Each one parses, calls the daemon and prints."""
