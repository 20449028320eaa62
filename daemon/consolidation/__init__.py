"""Merging duplicates and retiring outdated lessons. Likeness only suggests; a model or a person decides."""
