"""From the lines of one frame to its crack fragments. Nothing here reads or writes surveys."""
