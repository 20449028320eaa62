"""Codex: its adapter, and its transcripts, which it calls rollouts."""
