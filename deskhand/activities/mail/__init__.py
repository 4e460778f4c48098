"""The activities that send messages to people, and that read codes from a mailbox."""
