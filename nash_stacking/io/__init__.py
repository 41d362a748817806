"""Readers for tables and new rows, the predictions writer, and the bundled data sets."""
