"""The agent as Python classes. Each `run` is one Run workflow."""
