"""Pi: its history and its extension's events."""
