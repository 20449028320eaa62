"""From conversations to lessons."""
