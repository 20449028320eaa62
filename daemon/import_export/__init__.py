"""Bringing lessons in from files, and taking them out again."""
