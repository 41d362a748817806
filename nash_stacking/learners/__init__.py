"""The built-in estimators, and the feature engineering that they share."""
