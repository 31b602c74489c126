"""The logger, which is the one process that writes a survey under way, and delivery to it."""
