"""The pure core of a run: its state, its evidence and its status. Nothing here does I/O or uses Temporal."""
