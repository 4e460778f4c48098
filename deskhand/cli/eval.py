"""`deskhand eval`."""


def evaluate() -> None:
    """Measure how well jobs are done."""
