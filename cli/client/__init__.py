"""Reaching the daemon, and starting it."""
