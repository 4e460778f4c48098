"""The Temporal workflows. They are deterministic and read as the process."""
