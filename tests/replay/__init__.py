"""Replays projects' histories through a real daemon, oldest first, and scores what it learned and said.

docs/testing.md describes the input and the figures.
"""
