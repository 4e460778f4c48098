"""One module for each kind of verb, beside its in-page code."""
