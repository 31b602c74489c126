"""Pavement crack detection for a line-scan survey vehicle."""
