"""Whole graphs: their requests, their inputs to a model, and their answers."""
