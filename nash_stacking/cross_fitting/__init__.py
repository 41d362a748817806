"""Out-of-fold predictions: folds, jobs, the engine, tuning, fast paths and adapters for other libraries."""
