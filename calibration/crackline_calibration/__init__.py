"""Fitting crackline to a vehicle and its camera."""
