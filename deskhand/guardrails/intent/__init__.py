"""Reads an English directive with word lists, to decide what the agent's job may change."""
