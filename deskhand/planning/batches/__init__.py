"""Turns a sheet's rows into the runs of a batch, and reports how they ended."""
