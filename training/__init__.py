"""Offline work: reading data, distilling, exporting and reporting."""
