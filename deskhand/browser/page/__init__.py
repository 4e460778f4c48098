"""What every action uses: calls into the page, waiting for it, and finding a control."""
