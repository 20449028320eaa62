"""Learning from episodes with a language model. Its answers are checked against the episodes before they are stored.

`job` finds lessons in new conversations, `reflection` finds patterns across them, and `service` starts both.
"""
