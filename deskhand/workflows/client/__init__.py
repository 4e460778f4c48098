"""Starts, follows and answers runs and schedules through Temporal."""
