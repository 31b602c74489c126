"""Making a survey whole: repair, catching up on pending frames, and resuming."""
