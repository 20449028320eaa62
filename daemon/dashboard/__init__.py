"""The dashboard: a page on loopback, over the same operations that the commands use."""
