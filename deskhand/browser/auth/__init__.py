"""Signing in from the browser's side: login pages, saved logins and CAPTCHAs."""
