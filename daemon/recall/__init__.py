"""Getting the right lessons to an agent, and its verdicts back."""
