"""The Python SDK: the HTTP client, `run_child` for a caller's own workflow, and the agent classes."""
