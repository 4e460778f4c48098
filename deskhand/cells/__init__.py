"""Notebook cells: a model's answer as blocks, and the sandbox that runs its Python."""
