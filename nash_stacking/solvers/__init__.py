"""Numerical routines on arrays: Adam, conjugate gradients, logistic and ridge regression, and SMO."""
