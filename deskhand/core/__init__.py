"""What every other package uses: errors, results, events and settings."""
