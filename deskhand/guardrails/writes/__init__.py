"""The ledger of writes, and the rules that decide whether one may go out."""
