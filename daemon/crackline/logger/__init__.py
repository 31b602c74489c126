"""The logger: the one process that writes a survey's database."""
