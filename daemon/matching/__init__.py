"""Finding the lessons that bear on a prompt, a failed command or a search."""
