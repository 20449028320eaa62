"""The agent-neutral model of conversation history: turns, episodes, and the project that each belongs to.

The readers for each agent's own format are in `hosts`.
"""
