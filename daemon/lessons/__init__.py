"""What the features share about lessons: storing candidates, review, scope and presentation."""
