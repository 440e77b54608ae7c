"""Numba code for the hot path. Each part has a plain counterpart, and tests hold the two equal."""
