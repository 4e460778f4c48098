"""Runs a suite of cases and reports the results: `deskhand eval`."""
