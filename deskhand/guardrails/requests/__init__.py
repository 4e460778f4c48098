"""Reads a request: whether it is a write, and what it carries."""
