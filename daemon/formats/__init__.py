"""Reading the files that people write: Markdown, YAML, JSON and dates."""
