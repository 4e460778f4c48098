"""Starts Chromium and Playwright, and manages a worker's browsers, tabs and traces."""
