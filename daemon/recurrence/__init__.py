"""Learning without a model, from what comes up in conversation after conversation."""
