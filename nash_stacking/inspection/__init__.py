"""Shapley values and permutation importance."""
