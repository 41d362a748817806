"""Scores, confidence intervals, significance tests, calibration and net benefit, computed from arrays."""
