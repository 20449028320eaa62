"""Conversations, their turns and their projects, in one shape for every agent."""
