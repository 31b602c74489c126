"""The daemon's side of the cabin: what it shows the operator, and the commands that it takes."""
