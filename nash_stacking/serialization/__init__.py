"""The model file: its archive, codecs and versioned format definitions."""
