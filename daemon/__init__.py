"""The background process that learns lessons and serves them to agents. It is the only writer of the store.

`main` runs the process, `wiring` builds its parts, and `api` and `dashboard` expose them. The other packages are the
features and what they are built on; the import contract in pyproject.toml lists them from top to bottom.
"""
