"""The store: run records, their index, secrets, recordings and retention."""
