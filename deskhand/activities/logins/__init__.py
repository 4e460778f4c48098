"""Signing in: accounts, saved logins and one-time codes."""
