"""The signed record log, and the documents that are not lessons."""
