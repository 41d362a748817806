"""Detection of dependent rows: duplicates, identifier columns and groups."""
