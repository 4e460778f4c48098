"""What every action uses: the driver, calls into the page, waiting, and finding a control."""
