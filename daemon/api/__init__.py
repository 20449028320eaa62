"""The operations served on the daemon's socket."""
