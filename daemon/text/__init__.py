"""Analysing short texts and command lines."""
