"""One adapter for each coding agent ("host"): where its history is, how to read it, and the format of its hooks.

`adapter` defines the interface, `events` the neutral hook events, and `registry` lists the adapters.
"""
