"""Suites of cases, run and scored: `deskhand eval`."""
