"""Learning with a model. Nothing that a model says is stored before it has been checked against the episode."""
