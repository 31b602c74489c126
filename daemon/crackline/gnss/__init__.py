"""Fixes from a GNSS receiver, and the distance that they show."""
