"""The Run workflow, which executes the pure logic of `deskhand.runs` with Temporal."""
