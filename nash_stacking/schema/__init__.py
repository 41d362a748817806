"""Column type inference and cell parsing, which never use the target; and label encoding, which uses no feature."""
