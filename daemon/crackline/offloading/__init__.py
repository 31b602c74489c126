"""Copying surveys off the vehicle, and freeing its disk."""
