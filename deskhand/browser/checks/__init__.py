"""Checks of what a page shows (`expect`, `sees`), and detection of the site's objections to a write."""
