"""Mending a step whose control has changed: what is remembered, the scoring, and the patch."""
