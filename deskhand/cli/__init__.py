"""The `deskhand` command line."""
