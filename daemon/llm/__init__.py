"""Asking a language model, within the daily caps."""
