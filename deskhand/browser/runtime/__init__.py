"""Starts Chromium and Playwright, and manages a worker's browsers and their traces."""
