"""Constructing the daemon's objects and connecting them, with a module for each feature. No logic lives here."""
