"""Wagtail over a few articles."""
