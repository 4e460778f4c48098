"""What the workbench shows an author of a page: its controls as targets, and its requests."""
