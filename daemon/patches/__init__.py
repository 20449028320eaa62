"""Turning proven lessons into gated, reversible changes to a repository."""
