"""Cross-validation, external and temporal validation, and the Comparison that holds their results."""
