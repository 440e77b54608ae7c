"""The published tables and figures, reproduced."""
