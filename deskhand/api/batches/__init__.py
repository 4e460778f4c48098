"""What the routes of batches do: check an input, and report how its rows stand."""
