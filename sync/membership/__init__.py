"""Which devices belong to the group."""
