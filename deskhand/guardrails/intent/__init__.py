"""Reads from an English directive what a job may change."""
