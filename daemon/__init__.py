"""The one process that writes the store: its jobs, and the adapters over them."""
