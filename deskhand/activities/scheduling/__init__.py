"""Decides when a run may begin: locks, a site's limits, and the queue for browsers."""
