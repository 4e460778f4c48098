"""Deskhand does the jobs that people do by hand in web dashboards with no API."""
