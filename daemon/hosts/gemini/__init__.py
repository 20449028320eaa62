"""Gemini CLI: its history and its hooks."""
