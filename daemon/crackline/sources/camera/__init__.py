"""A Basler racer as a source."""
