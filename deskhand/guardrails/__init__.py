"""Pure rules for which hosts a run may reach, which writes it may send, and how secrets are scrubbed."""
