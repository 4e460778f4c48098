"""Checks of what a page shows, and the site's objections to a write."""
