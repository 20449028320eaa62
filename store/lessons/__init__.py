"""Reading, writing and erasing lessons."""
