"""The ledger of a run's writes, and the rules that decide whether a write may go out."""
