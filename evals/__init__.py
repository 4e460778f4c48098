"""Suites for `deskhand eval`, and what serves the pages that they run on."""
