"""Merging duplicate lessons and retiring outdated ones.

Similarity only suggests a pair; a model or a person decides.
"""
