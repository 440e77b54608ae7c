"""The HTTP server and its load test."""
