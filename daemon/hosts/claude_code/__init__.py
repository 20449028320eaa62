"""Claude Code: its adapter, transcripts and memory files."""
