"""The sandbox in which the Python cells of `code` mode run."""
