"""Bundles and prediction, with no torch and no HTTP."""
