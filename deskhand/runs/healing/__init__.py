"""Healing: finds a control again after a page has changed, and turns that repair into a patch."""
