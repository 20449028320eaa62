"""Reading the hosts' history and memory files into episodes, sightings and lessons.

`pipeline` drives a run: `backlog` finds the unread conversations, `worker` processes parse them, and `writer` stores
the results.
"""
