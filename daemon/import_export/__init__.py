"""Importing lessons from files, and exporting them."""
