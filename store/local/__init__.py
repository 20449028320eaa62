"""Tables that never leave this machine."""
