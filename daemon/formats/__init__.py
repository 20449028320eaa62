"""Reading the files that people write: Markdown, front matter and dates."""
