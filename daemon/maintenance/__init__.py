"""Keeping the store healthy: backups, restoring, recovery from damage, `doctor`'s checks and periodic clean-up."""
