"""Parses the browser's requests: whether each is a write, and which values it carries."""
