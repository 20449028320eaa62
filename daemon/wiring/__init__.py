"""Putting the daemon together, one feature a module. These know the parts, and hold none of their logic."""
