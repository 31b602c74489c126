"""A survey on disk: its database, and the cracks and totals that come from it."""
