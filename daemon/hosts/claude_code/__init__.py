"""Claude Code's transcripts and memory files."""
