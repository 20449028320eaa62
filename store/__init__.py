"""The signed record log, and the projections that every read uses."""
