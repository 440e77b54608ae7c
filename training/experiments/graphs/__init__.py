"""Experiments on whole graphs."""
