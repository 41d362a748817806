"""The estimators of Lung (2023), with their blend and conformal prediction intervals."""
