"""Numba code for the hot path. Each part has a plain counterpart, and tests hold the two equal.

Numba's cache is renewed when a function's own file changes, so functions that call each other share a file.
"""
