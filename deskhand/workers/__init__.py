"""Starting a worker and the embedded Temporal server."""
