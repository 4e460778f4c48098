"""Proof that a job was done: the rules of evidence, and running a `done_when` to gather it."""
