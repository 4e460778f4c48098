"""Stock third-party dashboards over seeded data. They run in a virtual environment of their own."""
