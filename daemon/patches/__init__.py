"""Turning proven lessons into changes to a repository that are checked first and can be rolled back.

`proposals` drafts a patch, `gate` checks it on a copy of the tree, `merging` applies or undoes it, and `repository`
keeps its record and files.
"""
