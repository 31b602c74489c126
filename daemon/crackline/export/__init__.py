"""What is handed over: tables, map layers and the report."""
