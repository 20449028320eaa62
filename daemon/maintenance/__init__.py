"""Keeping the store healthy: backups, recovery and periodic clean-up."""
