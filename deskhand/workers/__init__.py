"""Starts and runs Temporal workers and the embedded Temporal server."""
