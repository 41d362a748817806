"""The base classes of the stacks, and the summary of the training data that a fitted stack stores."""
