"""The Run workflow, which gives the pure core in `deskhand.runs` its effects."""
