"""Inspecting recorded surveys again with another model, on a Dask cluster."""
