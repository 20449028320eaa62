"""Connecting the agents to reflectd, and starting it at login."""
