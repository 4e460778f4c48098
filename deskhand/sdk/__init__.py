"""Calling Deskhand from Python: over HTTP, or from a workflow of the caller's own."""
