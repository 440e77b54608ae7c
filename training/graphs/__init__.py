"""Predicting for whole graphs. `reading` and `predictions` import no torch."""
