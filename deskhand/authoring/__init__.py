"""Tools for playbook authors: learning from a run, recording, patching, drift checks and evaluation."""
