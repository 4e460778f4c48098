"""Workbench sessions over HTTP, for the console's editor."""
