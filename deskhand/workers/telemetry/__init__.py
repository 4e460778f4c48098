"""Spans and metrics. Only a worker that exports them imports this package."""
