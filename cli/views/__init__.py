"""How replies are printed."""
