"""Trains the networks. Needs the `train` extra."""
