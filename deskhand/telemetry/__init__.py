"""What an operator sees of a run: its recording, traces, metrics and logs."""
