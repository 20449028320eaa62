"""Learning without a model, from what recurs across conversations.

The reading worker turns each conversation into sightings (`sightings`). The daemon then compares them with earlier ones
(`learner`), and makes lessons of rules and of repeated `failures` and `requests`.
"""
