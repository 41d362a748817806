"""Encoders, scalers, calendar features, the IQR cap and resampling."""
