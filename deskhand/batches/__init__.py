"""From a spreadsheet to the rows of a batch, and back to a result file."""
