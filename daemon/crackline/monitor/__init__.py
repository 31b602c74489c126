"""The monitor: a process that serves the cabin's page."""
