"""Dataset, Target, a class for each kind of target, and the task registry."""
